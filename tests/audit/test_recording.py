"""What a running bridge records, and what it does when it cannot."""

import json

from tests.team import run, say


async def test_the_audit_log_tells_the_whole_story_and_the_card_anchors_it(team):
    await team.start()
    team.file("report.csv")
    await team.sender.mentions(run("rm report.csv") + say("Removed."))
    card = await team.next_card()
    await team.sender.is_refused(card, "Approve")
    await team.approver.clicks(card, "Approve")
    await team.hears("Removed.")
    await team.shows(card, "audit ")

    shown = await team.cli("audit", "show", "--json")
    records = [json.loads(line) for line in shown.stdout.splitlines()]
    kinds = [record["kind"] for record in records]
    assert kinds == ["request", "call", "refused", "decision", "outcome", "turn"]
    _, call, refused, decision, outcome, _ = records
    assert (call["input"], call["verdict"]) == ("rm report.csv", "ask")
    assert refused["person"] == "memory:U1001"
    assert call["call"] == decision["call"] == outcome["call"]
    assert outcome["ok"] is True
    anchor = card.text.rpartition("audit ")[2][:8]
    assert (await team.cli("audit", "verify", anchor)).returncode == 0


async def test_nothing_runs_while_the_audit_log_cannot_be_written(team):
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    log = team.owner.home.audit_log
    log.rename(log.with_suffix(".kept"))
    log.mkdir()
    assert "audit log" in await team.approver.is_refused(card, "Approve")
    await team.shows(card, "could not be recorded")
    await team.sender.mentions("!touch unasked.txt")
    await team.hears("The audit log cannot be written")
    assert report.exists()
    assert not (team.project / "unasked.txt").exists()
