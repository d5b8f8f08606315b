"""A time limit or a crash ends in a clear message, and in a dead process tree."""

import sys
from contextlib import suppress
from functools import partial

import psutil

from tests.team import eventually, run, say


def agents(team):
    found = []
    for process in team.processes():
        with suppress(psutil.NoSuchProcess):  # it has ended since it was listed
            found += [process] * ("claude" in " ".join(process.cmdline()))
    return found


async def test_a_turns_time_limit_ends_all_that_it_started(team):
    team.config["limits"]["turn_seconds"] = 2
    await team.start()
    await team.sender.mentions("!sh -c 'touch began; setsid sleep 600 & sleep 600; $x'")
    card = await team.next_card()
    await team.approver.clicks(card, "Approve")
    await team.hears("reached its limit of 2 s")
    assert (team.project / "began").exists()
    assert team.processes() == []


async def test_a_silent_agent_is_ended(team):
    team.config["limits"]["first_progress_seconds"] = 3
    await team.with_claude().start()
    await team.sender.mentions("WAIT{600}" + say("Too late."))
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
