"""Which commands the bridge carries out itself, as a push behind a card."""

import pytest

from imbridge.ports.publishing import Destination, Publish


def pushes(*where):
    return Publish(False, to=Destination(*where))


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        ("git push", pushes()),
        ("git push -u origin HEAD 2>&1 | tail -3", pushes("origin", "", "HEAD")),
        ("git push --force-with-lease fork fix/PROJ-7", pushes("fork", "fix/PROJ-7", "fix/PROJ-7")),
        ("git push origin +HEAD:refs/heads/proposal", pushes("origin", "proposal", "HEAD")),
        ('git push -u origin "$(git branch --show-current)"', pushes("origin")),
        ("git add -A && git commit -m x && git push", pushes()),
        ("cd src; git -c core.sshCommand=x push", pushes()),
        ("env A=b timeout 9 sh -c 'git -C src push'", pushes()),
        ("nohup /usr/bin/git push &", pushes()),
        ("gh pr create --title Fix --body=Why --base main", Publish(True, "Fix", "Why")),
        ('gh pr create -t Fix -b "$(cat body.md)"', Publish(True, "Fix")),
        ("glab mr create -t Fix -b main -d Why", Publish(True, "Fix", "Why")),
    ],
)
def test_the_bridge_is_asked_to_do_it(world, command, wanted):
    effects = world.assess(command).effects
    assert {effect.publishes for effect in effects} - {None} == {wanted}
    assert world.action(command, "trusted") == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "git push --all",
        "git push --mirror origin",
        "git push --tags",
        "git push origin HEAD:refs/tags/v1",
        "git push origin HEAD:refs/for/main",
        "git push origin one two",
        "git push origin :main",
        "git push -d origin main",
        "git push -o merge_request.merge_when_pipeline_succeeds",
        "git push --receive-pack=x",
        "git push --dry-run --no-dry-run",
        "git push https://example.invalid/shop.git HEAD",
        "git --git-dir=other push",
        "cd .. && git push",
        "git send-pack ../hub.git main",
        "git subtree -P docs push origin pages",
        "git lfs push --all origin",
    ],
)
def test_any_other_push_is_denied_whatever_the_rules_allow(world, command):
    verdict = world.verdict(command, "trusted", [{"action": "allow", "command": "git"}])
    assert verdict.action == "deny"
    assert "`imbridge-chat push`" in str(verdict.reasons)


@pytest.mark.parametrize("command", ["git push -n", "git stash push", "gh pr create --help"])
def test_what_sends_nothing_is_an_ordinary_command(world, command):
    assert not any(effect.publishes for effect in world.assess(command).effects)
    assert world.action(command) == "ask"
