import json
from datetime import date, timedelta

import pytest
from click.testing import CliRunner

from imbridge.audit import AuditLog
from imbridge.cli.main import group

HOSTILE = "rm\x1b[2J\x9b\x7f\u202e\r\n2026 forged row\udcff"


@pytest.fixture
def audit(tmp_path):
    def run(*arguments):
        env = {"IMBRIDGE_HOME": str(tmp_path)}
        return CliRunner().invoke(group, ["audit", *arguments], env=env, catch_exceptions=False)

    return run


@pytest.fixture
def hashes(tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl", str)
    return [
        log.append("request", task="k3f", person="slack:U1", text="tidy up"),
        log.append("call", task="k3f", person="slack:U1", input="rm x", verdict="ask"),
        log.append("decision", task="k3f", outcome="approved", by=["matrix:@ops:example.org"]),
        log.append("refused", person=HOSTILE, text=HOSTILE + "x" * 500),
    ]


def test_no_log_is_a_whole_log(audit):
    assert audit("verify").exit_code == 0
    assert audit("show").output == "No records match.\n"
    assert audit("show", "--json").output == ""


def test_verify_fails_once_the_log_is_edited(audit, hashes, tmp_path):
    whole = audit("verify")
    assert (whole.exit_code, "whole: 4 records" in whole.output) == (0, True)
    log = tmp_path / "audit.jsonl"
    log.write_text(log.read_text().replace("rm x", "ls x"))
    broken = audit("verify")
    assert (broken.exit_code, "Line 2 was edited" in broken.output) == (1, True)


def test_a_cards_hash_exposes_a_log_that_was_started_afresh(audit, hashes, tmp_path):
    short = hashes[2][:8]
    found = audit("verify", short.upper())
    assert (found.exit_code, "outcome=approved" in found.output) == (0, True)
    for file in list(tmp_path.iterdir()):
        file.unlink()
    assert audit("verify").exit_code == 0
    missing = audit("verify", short)
    assert (missing.exit_code, f"{short} is not in the chain" in missing.output) == (1, True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--task", "K3F"], [1, 2, 3]),
        (["--person", "slack:U1"], [1, 2]),
        (["--person", "@ops:example.org"], [3]),
        (["--person", "telegram:U1"], []),
        (["--since", "1h", "--task", "k3f", "--person", "U1"], [1, 2]),
        (["--until", "1h"], []),
        (["--since", "2001-01-31 14:00"], [1, 2, 3, 4]),
        (["--since", "2999-01-31T14:00Z"], []),
    ],
)
def test_show_filters(audit, hashes, options, expected):
    lines = audit("show", "--json", *options).output.splitlines()
    assert [json.loads(line)["seq"] for line in lines] == expected


def test_until_a_date_includes_that_day(audit, hashes):
    today = date.today()
    assert "tidy up" in audit("show", "--until", str(today)).output
    assert "tidy up" not in audit("show", "--until", str(today - timedelta(days=2))).output


def test_json_holds_whole_records(audit, hashes, tmp_path):
    stored = (tmp_path / "audit.jsonl").read_text().splitlines()
    shown = audit("show", "--json").output.splitlines()
    assert list(map(json.loads, shown)) == list(map(json.loads, stored))


def test_no_record_can_drive_the_terminal_or_forge_a_row(audit, hashes):
    for options, count in ((["--json"], 4), ([], 5)):
        lines = audit("show", *options).output.removesuffix("\n").split("\n")
        assert len(lines) == count
        assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize("arguments", [("show", "--since", "soon"), ("verify", "abc")])
def test_a_bad_argument_is_named(audit, arguments):
    result = audit(*arguments)
    assert (result.exit_code, f"'{arguments[-1]}' is not a" in result.output) == (2, True)
