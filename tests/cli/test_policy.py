import json

import pytest

from imbridge.audit import AuditLog
from tests.owner import Owner


@pytest.fixture
def owner(tmp_path):
    return Owner(tmp_path)


def configure(owner, extra):
    owner.write(f'[projects.shop]\npath = "{owner.project}"\nagent = "shell"\n{extra}')


def check(owner, *arguments, input=""):
    done = owner.run("policy", "check", "--workspace", owner.project, *arguments, input=input)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_check_prints_verdict_and_reason_and_runs_nothing(owner):
    assert check(owner, "touch new.txt") == "allow: edits `new.txt`\n"
    assert check(owner, "--level", "read-only", "touch new.txt") == "ask: edits `new.txt`\n"
    assert check(owner, f"cat {owner.home.audit_log}").startswith("deny: touches the bridge's own")
    assert "\x1b" not in check(owner, "rm '\x1b[2J'")
    assert not list(owner.project.iterdir())


def test_check_answers_each_line_even_a_bad_one(owner):
    lines = (
        '\ufeff{"command": "ls", "id": 1}\r\n\nnot json\n{"command": 1}\n{"command": "git push"}'
    )
    answers = list(map(json.loads, check(owner, "--jsonl", input=lines).splitlines()))
    assert [answer["verdict"] for answer in answers] == ["allow", "deny", "deny", "ask"]
    assert answers[0] == {"verdict": "allow", "reason": "only reads"}
    assert answers[1]["reason"].startswith("line 3 cannot be read")


def test_check_uses_the_level_and_rules_of_the_project(owner):
    configure(owner, 'level = "read-only"\nrules = [{action = "deny", command = "make"}]')
    assert check(owner, "touch a").startswith("ask")
    assert check(owner, "make") == "deny: is denied by the owner's rule for `make`\n"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "either one command"),
        (["--jsonl", "ls"], "either one command"),
        (["--workspace", "missing", "ls"], "does not exist"),
        (["--level", "lax", "ls"], "read-only"),
    ],
)
def test_check_names_a_mistake(owner, arguments, complaint):
    done = owner.run("policy", "check", *arguments)
    assert done.returncode == 2
    assert complaint in done.stderr


def record_cards(owner, *cards):
    owner.home.create()
    log = AuditLog(owner.home.audit_log, str)
    for number, (prefixes, outcome) in enumerate(cards):
        ids = {"task": "k3f", "call": f"c{number}"}
        log.append("call", **ids, project="shop", verdict="ask", prefixes=prefixes)
        log.append("decision", **ids, outcome=outcome, by=["slack:U1"])
    log.close()


def test_suggest_proposes_rules_that_work_and_changes_nothing(owner):
    configure(owner, "")
    record_cards(
        owner,
        *[(["npm test"], "approved")] * 3,
        (["npm test"], "granted"),
        (["npm test"], "expired"),
        (["npm test", "mypy"], "approved"),  # would still have asked
        *[(["pytest"], "approved")] * 5,
        (["pytest"], "denied"),
        *[(["make"], "approved"), (["git branch"], "approved"), ([], "approved")] * 3,
    )
    before = owner.home.config_file.read_text()

    proposal = owner.run("policy", "suggest").stdout
    assert proposal.count("command =") == 1
    assert "# Would have saved 4 cards." in proposal
    assert owner.home.config_file.read_text() == before

    owner.write(before + proposal)
    assert check(owner, "npm test").startswith("allow")


def test_suggest_says_when_there_is_nothing(owner):
    done = owner.run("policy", "suggest")
    assert (done.returncode, done.stdout[:21]) == (0, "# Nothing to suggest:")
