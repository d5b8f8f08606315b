"""`push` and `pr`, from the request to the remote."""

import pytest

from tests.conversation import allow, reply_to
from tests.fakes.forge import hosted
from tests.team import run, say, task_of, tool

FIX = tool("Write", file_path="fix.txt", content="fixed\n")
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
async def forge(team, tmp_path):
    async with hosted("github", tmp_path) as forge:
        await forge.publish(team.with_git().project)
        team.settings["forge"] = forge.settings(poll_seconds=3600)
        yield forge


async def fixed(team, script=FIX):
    """The answer of a task that has changed something, and its branch."""
    await team.start()
    answer = await reply_to(
        team, team.sender, script + say("Did it. <commit>Fix it</commit>"), "Did"
    )
    return answer, f"imbridge/{task_of(answer)}"


def diff_of(team):
    return next(message.file for message in reversed(team.chat.posted) if message.file).decode()


async def test_the_card_shows_what_is_pushed_and_the_owners_files_stay(team, forge):
    team.file("README.md", "unfinished")
    team.file("notes-private.txt")
    team.settings["check"] = "cat fix.txt"
    answer, branch = await fixed(team)

    await team.sender.mentions("push", follows=answer)
    card = await team.next_card()

    facts = (forge.remote_url, f"{branch} (new)", "Base: main", "Fix it", "fix.txt +1 −0")
    notes = ("Check passed", "whose files differ from what is published", "are left out")
    assert [each for each in (*facts, *notes) if each not in card.text] == []
    assert "+fixed" in diff_of(team)
    assert "notes-private" not in card.text + diff_of(team)
    assert [*await forge.branches()] == ["main"]

    # What changes while the card waits is not what it showed.
    (team.owner.home.tasks / task_of(answer) / "workspace/late.txt").write_text("late")
    await team.approver.clicks(card, "Approve")
    await team.hears("Pushed")
    (pushed,) = team.audit("push")
    assert (await forge.branches())[branch] == pushed["commit"]
    assert pushed["commit"][:12] in card.text
    assert (await forge.changes("main", branch))[1] == ["fix.txt"]

    await team.sender.mentions("push", follows=answer)
    card = await team.next_card()
    assert "late.txt" in card.text
    assert "fix.txt +" not in card.text
    await team.approver.clicks(card, "Deny")
    await team.hears("denied it")
    assert (await forge.branches())[branch] == pushed["commit"]
    await reply_to(team, team.sender, say("Noted."), "Noted.", follows=answer)
    assert "denied it" in team.agent.prompts[-1]


@pytest.mark.on_every_runner
async def test_pr_opens_one_pull_request_that_follows_the_template(team, forge):
    template = "## What\n<!-- Say what. -->\n\n## Testing\n\n## Checklist\n- [ ] Docs\n"
    await forge.push_as_colleague("main", {".github/pull_request_template.md": template})
    team.settings |= {"check": "cat fix.txt", "base": "origin/main"}
    answer, branch = await fixed(team)
    await reply_to(
        team, team.sender, "pr 123 is failing " + say("Looking."), "Looking.", follows=answer
    )

    await team.sender.mentions("pr: A better title", follows=answer)
    card = await team.next_card()
    assert "Title: A better title" in card.text
    assert "files differ" not in card.text
    shown = diff_of(team)
    await team.approver.clicks(card, "Approve")

    news = await team.hears("is open")
    (pull,) = await forge.pulls()
    assert pull.url in news.text
    assert (pull.head, pull.base, pull.files) == (branch, "main", ["fix.txt"])
    assert pull.title.endswith("A better title")
    assert pull.body in shown
    order = ("## What", "Fix it", "## Testing", "Check passed", "- [ ] Docs", team.sender.id, FIX)
    assert sorted(order, key=pull.body.index) == [*order]
    await reply_to(team, team.sender, "pr", f"is up to date. It is in {pull.url}", follows=answer)
    await reply_to(team, team.sender, "status", f"#1: {pull.url}", follows=answer)
    assert len(await forge.pulls()) == 1


@pytest.mark.parametrize(
    "asking", [run("imbridge-chat push"), run("git add -A && git commit -m x && git push -f")]
)
async def test_an_agents_push_gets_the_same_card_and_no_other(team, forge, asking):
    team.file("notes-private.txt")
    _, branch = await fixed(team, FIX + asking)

    card = await team.next_card()
    await team.approver.clicks(card, "Approve")

    await team.hears("Pushed")
    assert (await forge.changes("main", branch))[1] == ["fix.txt"]
    assert [message for message in team.chat.posted if message.first_buttons] == [card]
    assert "do not say that it is published" in team.prompts()


async def test_gh_pr_create_is_done_by_the_bridge(team, forge):
    await fixed(team, FIX + run("gh pr create --title 'From gh' --body 'Ask @everyone'"))
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("is open")
    (pull,) = await forge.pulls()
    assert pull.title.endswith("From gh")
    assert "everyone" in pull.body
    assert "@everyone" not in pull.body.partition("```")[0]


async def test_the_card_warns_of_what_is_easy_to_miss(team, forge):
    (team.project / ".github/workflows").mkdir(parents=True)
    team.file(".github/workflows/ci.yml", "on: push\n")
    team.git("add", ".")
    team.git("commit", "-qm", "CI")
    await forge.git(team.project, "push", "-q")
    team.file("draft.txt", "the owner's\n")
    allow(team, "git", "push")
    allow(team, "sh", "edit.sh")
    team.file(
        "edit.sh", f"echo x >> .github/workflows/ci.yml; echo {TOKEN} | tee k.py >> draft.txt"
    )
    answer, _ = await fixed(team, run("sh edit.sh"))

    await team.sender.mentions("!git push origin HEAD:main", follows=answer)
    card = await team.next_card()

    warnings = [line for line in card.text.splitlines() if line.startswith("⚠")]
    assert warnings == [
        "⚠ It publishes the owner's own unpublished work, which the change needs, in: draft.txt",
        "⚠ This looks like a secret: draft.txt, k.py",
        "⚠ It changes CI, which may run with secrets: .github/workflows/ci.yml",
        "⚠ It changes `main` itself, with no pull request.",
    ]
    assert TOKEN not in diff_of(team)


async def test_the_owners_rules_for_git_push_apply(team, forge):
    allow(team, "git", "push")
    team.settings["rules"].append({"action": "deny", "command": "git push origin imbridge/x"})
    answer, branch = await fixed(team)

    await reply_to(
        team,
        team.sender,
        "!git push origin HEAD:imbridge/x",
        "denied by the owner's rule",
        follows=answer,
    )
    await reply_to(team, team.sender, "push", "Pushed", follows=answer)
    assert {*await forge.branches()} == {"main", branch}

    await team.sender.mentions("pr", follows=answer)
    card = await team.next_card()
    assert "fix.txt" in card.text
    team.settings["rules"].append({"action": "deny", "command": "git push"})
    await team.reload()
    await team.approver.clicks(card, "Approve")
    await team.hears("denied by the owner's rule")
    assert await forge.pulls() == []


async def test_a_bad_token_or_a_protected_branch_is_named_and_the_work_is_kept(team, forge):
    good = team.settings["forge"]["token"]
    team.settings["forge"]["token"] = "wrong-0123456789"
    answer, branch = await fixed(team)
    await reply_to(team, team.sender, "pr", "does not accept the token", follows=answer)
    await reply_to(team, team.sender, "push", "does not accept the bridge's login", follows=answer)

    team.settings["forge"]["token"] = good
    await team.reload()
    await forge.protect("imbridge/*")
    await team.sender.mentions("pr", follows=answer)
    await team.approver.clicks(await team.next_card(), "Approve")

    assert "The work is kept" in (await team.hears("may be protected")).text
    assert team.git("show", f"{branch}:fix.txt") == "fixed\n"
    assert await forge.pulls() == []
    assert not any(good in message.text for message in team.chat.posted)


async def test_the_agent_hears_at_once_that_there_is_no_forge(team, forge):
    del team.settings["forge"]
    await fixed(team, FIX + run("imbridge-chat pr Title"))
    await team.settle()
    assert "Pull requests need a forge" in team.prompts()
    assert [each["mode"] for each in team.audit("request")] == ["work"]


@pytest.mark.on_every_runner
async def test_a_card_that_a_restart_ended_is_asked_again_by_resume(team, forge):
    answer, _ = await fixed(team, FIX + run("git push origin HEAD:proposal"))
    await team.next_card()
    await team.stop()
    await team.start()

    await team.sender.mentions("resume", follows=answer)
    await team.approver.clicks(await team.next_card(), "Approve")

    await team.hears("Pushed")
    assert {*await forge.branches()} == {"main", "proposal"}


async def test_with_no_forge_git_signs_in_with_the_owners_credential_helper(team, forge):
    del team.settings["forge"]
    helper = f"!f() {{ echo username=git; echo password={forge.token}; }}; f"
    team.git("config", "--global", "credential.helper", helper)
    answer, branch = await fixed(team)
    await team.sender.mentions("push", follows=answer)
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("Pushed")
    assert (await forge.changes("main", branch))[1] == ["fix.txt"]
