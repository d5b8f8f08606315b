"""Each limit ends in a clear message, and a time limit in a dead process tree."""

import sys
from contextlib import suppress
from functools import partial

import psutil
import pytest

from tests.team import eventually, run, say


def agents(team):
    found = []
    for process in team.processes():
        with suppress(psutil.NoSuchProcess):  # it has ended since it was listed
            found += [process] * ("claude" in " ".join(process.cmdline()))
    return found


async def test_requests_a_minute_are_limited_for_each_sender(team):
    team.config["limits"]["requests_per_minute"] = 2
    await team.start()
    for name in ("one", "two", "three"):
        await team.sender.mentions(f"!touch {name}")
    await team.hears("more than 2 requests in a minute")
    await team.approver.mentions("!touch four")
    await eventually(lambda: len(team.audit("turn")) == 3)
    assert {path.name for path in team.project.iterdir()} >= {"one", "two", "four"}
    assert not (team.project / "three").exists()


async def test_the_queue_is_bounded(team):
    team.config["limits"]["queued_requests"] = 1
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    await team.sender.mentions("!touch queued")
    await team.sender.mentions("!touch refused")
    await team.hears("The queue is full")
    await team.approver.clicks(card, "Deny")
    await team.hears("exit 0")
    assert (team.project / "queued").exists()
    assert not (team.project / "refused").exists()


@pytest.mark.parametrize(
    ("table", "budget", "others_may"),
    [("limits", {"daily_tokens": 50}, True), ("project", {"daily_cost_usd": 0.0001}, False)],
)
async def test_a_daily_budget_holds_across_a_restart(team, table, budget, others_may):
    (team.settings if table == "project" else team.config["limits"]).update(budget)
    await team.with_claude().start()
    await team.sender.mentions(say("First."))
    await team.hears("First.")
    await team.stop()
    await team.start()
    await team.sender.mentions(say("Second."))
    await team.hears("used up today's budget")
    await team.approver.mentions(say("Third."))
    await team.hears("Third." if others_may else "used up today's budget")
    await team.sender.mentions("!cat README.md")
    await team.hears("A shop.")
    assert "Second." not in team.prompts()


async def test_a_turn_has_a_time_limit_to_which_a_waiting_card_does_not_count(team):
    team.config["limits"]["turn_seconds"] = 2
    team.config["approvals"]["timeout_seconds"] = 12
    await team.start()
    await team.sender.mentions("!sh -c 'touch began; setsid sleep 600 & sleep 600; $x'")
    card = await team.next_card()
    await team.hears("is still waiting")
    await team.approver.clicks(card, "Approve")
    await team.hears("reached its limit of 2 s")
    assert (team.project / "began").exists()
    assert team.processes() == []


@pytest.mark.parametrize(
    ("limit", "script"),
    [("first_progress_seconds", "WAIT{600}"), ("silence_seconds", run("true") + "WAIT{600}")],
)
async def test_a_silent_agent_is_ended(team, limit, script):
    team.config["limits"][limit] = 3
    await team.with_claude().start()
    await team.sender.mentions(script + say("Too late."))
    await team.hears("no sign of life for 3 s")
    assert team.processes() == []
    await team.sender.mentions(say("Back again."))
    await team.hears("Back again.")


async def test_an_agent_that_never_finishes_its_handshake_is_ended(team):
    team.with_claude().config["limits"]["handshake_seconds"] = 1
    team.config["agents"]["claude"]["command"] = [sys.executable, "-c", "input(); input()"]
    await team.start()
    await team.sender.mentions("hello")
    await team.hears("did not start within 1 s")
    assert team.processes() == []


async def test_an_agent_that_ignores_a_stop_is_killed(team):
    team.config["limits"]["interrupt_seconds"] = 1
    await team.with_claude().start()
    await team.sender.mentions("WAIT{600}" + say("Too late."))
    await eventually(lambda: team.rig.requests)
    for process in agents(team):
        if process.name() != "bwrap":
            process.suspend()
    await team.sender.mentions("stop")
    await team.hears("Stopped by")
    assert team.processes() == []


async def test_an_agent_that_crashes_is_reported_and_its_card_withdrawn(team):
    await team.with_claude().start()
    await team.sender.mentions(run("rm README.md") + say("Never."))
    card = await team.next_card()
    transcripts = partial(team.owner.home.tasks.rglob, "*.jsonl")  # written a moment later
    await eventually(lambda: any("rm README.md" in each.read_text() for each in transcripts()))
    psutil.Process(agents(team)[-1].pid).kill()
    await team.hears("Claude Code")
    await team.shows(card, "Withdrawn")
    await team.sender.mentions("RECALL{}")
    await team.hears("rm README.md")
    assert (team.project / "README.md").exists()


async def test_an_idle_agent_is_ended_and_its_session_resumed(team):
    team.config["limits"]["idle_seconds"] = 0.5
    await team.with_claude().start()
    await team.sender.mentions(say("The first answer."))
    await team.hears("The first answer.")
    await eventually(lambda: not team.processes())
    await team.sender.mentions("RECALL{}")
    await team.hears("SAY{The first answer.}")
