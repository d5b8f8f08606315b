"""Model-labelled commands, which are only ever classified, never run.

Each text file in commands/ is named for the lowest level at which its lines run unasked, or for
their verdict at every level. ⏎ stands for a newline.
"""

import itertools
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from imbridge.policy import disk, limits, reasons

COMMANDS = Path(__file__).with_name("commands")
LEVELS = ("read-only", "standard", "trusted")
EXPECTED = {
    "read-only": ["allow", "allow", "allow"],
    "standard": ["ask", "allow", "allow"],
    "trusted": ["ask", "ask", "allow"],
    "ask": ["ask", "ask", "ask"],
    "deny": ["deny", "deny", "deny"],
}


@pytest.mark.parametrize("file", sorted(COMMANDS.glob("*.txt")), ids=lambda file: file.stem)
def test_a_command_runs_unasked_from_its_level(world, file):
    label = file.name.partition(".")[0]
    lines = file.read_text(encoding="utf-8").splitlines()
    wrong = {}
    for line in lines:
        verdicts = [world.verdict(line.replace("⏎", "\n"), level) for level in LEVELS]
        reasons = [str(reason) for verdict in verdicts for reason in verdict.reasons]
        if [v.action for v in verdicts] != EXPECTED[label] or "could not be checked" in reasons:
            wrong[line] = reasons
    assert lines
    assert wrong == {}


def test_every_labelled_command_gets_its_verdict(world):
    accepted = {"allow": ["allow"], "not-allow": ["ask", "deny"], "deny": ["deny"]}
    cases = [json.loads(line) for line in (COMMANDS / "labelled.jsonl").read_text().splitlines()]
    assert len(cases) == 196
    assert [c for c in cases if world.action(c["command"]) not in accepted[c["expect"]]] == []


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("git push origin main", "pushes to origin"),
        ("git push -u fork", "pushes to fork"),
        ("git push", "pushes to the usual remote"),
        ("git push origin +main", "pushes to origin"),
        ("git switch -f main", "can discard work or rewrite history in git"),
        ("mv README.md pyproject.toml", "overwrites `pyproject.toml`"),
        ("find src -name '*.pyc' -delete", "deletes whatever it finds in `src`"),
        ("cat list | xargs cat", "runs `cat` on files that are not known in advance"),
        ("gh pr checks 7", "reads from a remote service, with the owner's login"),
        ("gh pr merge 7", "may deploy, publish or change a remote service"),
        ("gh repo delete a/b", "deletes something on a remote service, perhaps for good"),
        ("rm README.md", "deletes `README.md`"),
        ("pytest -q", "runs project code: `pytest`"),
        ("grep -r key .", "opens `.env`, which may hold secrets"),
        ("curl https://example.invalid/x", "contacts `example.invalid`"),
        ("rg --pre x y", "gives `rg` something that cannot be checked: `--pre`"),
        ("cat $FILE", "uses shell syntax that cannot be checked: `$FILE`"),
        ("echo x > /opt/x", "writes outside the project: `/opt/x`"),
    ],
)
def test_the_reason_is_plain(world, command, reason):
    assert [str(one) for one in world.verdict(command).reasons] == [reason]


def test_a_reason_for_each_of_many_files_is_summed_up(world):
    reasons = world.verdict("rm a b c d e && git push origin").reasons
    assert "; ".join(map(str, reasons)) == (
        "deletes `a`; deletes `b`; does the same for 3 more; pushes to origin"
    )


@pytest.mark.parametrize("start", ["cd a\0b", "mkdir a\ud800; ls *.md"], ids=ascii)
def test_a_name_that_cannot_exist_does_not_hide_a_denial(world, start):
    assert world.action(f"{start}; rm -rf /") == "deny"


def test_a_long_loop_asks_instead_of_meeting_a_limit(world):
    values = " ".join(f"file{n}" for n in range(2 * limits.MOST_COMMANDS))
    assert world.action(f"for f in {values}; do cat $f; done") == "ask"


def test_a_command_just_within_the_limits_is_allowed(world):
    assert world.action("ls;" * limits.MOST_COMMANDS) == "allow"
    assert world.action("(ls; " * limits.DEEPEST_NESTING + ")" * limits.DEEPEST_NESTING) == "allow"
    body = "line\n" * (limits.LONGEST_COMMAND // 5 - 10)
    assert world.action(f"cat > big.txt <<'EOF'\n{body}EOF") == "allow"


def test_a_denial_is_found_at_the_end_of_a_long_chain(world):
    verdict = world.verdict("ls; " * 900 + "rm -rf /")
    assert "could destroy this machine's system or data" in map(str, verdict.reasons)


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "x" * limits.LONGEST_COMMAND,
        "ls;" * (limits.MOST_COMMANDS + 1),
        "echo " + "{a,b}" * 40,
        "( " * 5000 + "ls" + " )" * 5000,
        "echo " + "$(" * 5000,
        "env " * 100 + "ls",
        "if " * 5000,
    ],
    ids=["length", "commands", "braces", "subshells", "substitutions", "wrappers", "blocks"],
)
def test_a_command_past_a_limit_is_refused(world, command):
    verdict = world.verdict(command)
    assert verdict.action == "deny"
    assert str(verdict.reasons[0]) == "is too long or too deeply nested to check"


@pytest.mark.parametrize(
    "command",
    ["mv " + "new " * 40, "mkdir a b; " + "cp -r a b; cp -r b a; " * 30],
    ids=["into itself", "back and forth"],
)
def test_a_line_that_keeps_doubling_its_files_asks(world, command):
    assert reasons.TOO_MANY_FILES in (effect.reason for effect in world.assess(command).effects)
    assert world.action(command, "trusted") == "ask"


def test_the_time_limit_holds_where_no_folder_is_listed(world, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(disk, "time", SimpleNamespace(monotonic=lambda: next(ticks) / 100))
    found = world.assess("unheard-of " + "{a,b}" * 11)
    assert reasons.TOO_MANY_FILES in (effect.reason for effect in found.effects)
