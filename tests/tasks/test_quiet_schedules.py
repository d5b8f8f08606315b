"""A schedule that posts only when it has something to report."""

import shlex
import time

import pytest

from imbridge.turn.answer import NOTHING_TO_REPORT
from tests.conversation import Hold, allow, direct_reply_to
from tests.team import eventually, run, say, tool

NOTHING = say(NOTHING_TO_REPORT)


async def wake_quietly(team, text):
    """Returns how many messages there were before it woke."""
    await team.start()
    command = f"!imbridge-chat wake --quiet 1h {shlex.quote(text)}"
    await direct_reply_to(team, team.sender, command, "only if it has something to report")
    await team.hears("You will be woken")
    return await an_hour_passes(team)


async def an_hour_passes(team):
    await team.settle()
    before = len(team.chat.posted)
    team.clock.jump(3600)
    await team.clock.advance(10)
    return before


async def ended(team, turns):
    await eventually(lambda: len(team.audit("turn")) == turns)
    await team.settle()


async def test_a_job_posts_nothing_not_even_progress_until_there_is_news(team):
    hold = Hold(team)
    team.settings["agent"] = "shell"
    team.file("errors.log", "")
    await team.start()
    minute = (time.gmtime(team.clock.now()).tm_min + 30) % 60
    job = f"--quiet '{minute} * * * *' UTC '{hold.command}; cat errors.log'"
    await team.sender.writes(f"!imbridge-chat schedule {job}")
    card = await team.next_card()
    assert "posts only if" in card.text
    await team.approver.writes(f"approve {await team.code_of(card)}")
    await team.hears("Scheduled as")
    await direct_reply_to(team, team.sender, "schedules", ", quiet")

    before = await an_hour_passes_while(hold, team)
    await ended(team, 2)
    assert team.chat.posted[before:] == []

    team.file("errors.log", "disk full")
    before = await an_hour_passes_while(hold, team)
    news = await team.hears("disk full")
    assert team.chat.posted[before:] == [news]


async def an_hour_passes_while(hold, team):
    before = await an_hour_passes(team)
    await hold.reached()
    await team.clock.advance(30)
    await hold.release()
    return before


@pytest.mark.parametrize("word", [NOTHING_TO_REPORT, f"All green.\n\n**{NOTHING_TO_REPORT}**."])
async def test_the_agent_is_told_the_word_and_may_wait_again_in_silence(team, word):
    allow(team, "imbridge-chat")
    again = run("imbridge-chat wake --quiet 1d look")
    before = await wake_quietly(team, say("Looking.") + again + say(word))
    await ended(team, 2)
    assert f"answer with just {NOTHING_TO_REPORT}" in team.prompts()
    assert "You will be woken" in team.agent.received[-1]
    assert team.chat.posted[before:] == []


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        (say(f"Not {NOTHING_TO_REPORT}: CI is red."), "CI is red"),
        (NOTHING + "FAIL{No model.}", "No model."),
        (say(""), "without an answer"),
        (tool("Write", file_path="fix.py", content="x") + NOTHING, "edited fix.py"),
    ],
)
async def test_news_failures_and_edits_still_show(team, script, shown):
    await wake_quietly(team, script)
    await team.hears(shown)


async def test_neither_a_new_copy_nor_the_tasks_earlier_work_is_news(team):
    team.file(".env", "KEY=1")
    team.with_git().file(".env", "KEY=2")  # which each new copy tells of
    await team.start()
    await direct_reply_to(team, team.sender, "!echo x > fix.py", "fix.py")
    await team.hears("secret files")
    wake = f"!imbridge-chat wake --quiet 1h '{NOTHING}'"
    await direct_reply_to(team, team.sender, wake, "You will be woken")
    minute = (time.gmtime(team.clock.now()).tm_min + 30) % 60
    await team.sender.writes(f"!imbridge-chat schedule --quiet '{minute} * * * *' UTC '{NOTHING}'")
    await team.approver.writes(f"approve {await team.code_of(await team.next_card())}")
    await team.hears("Scheduled as")

    before = await an_hour_passes(team)
    await ended(team, 5)
    assert team.chat.posted[before:] == []


async def test_a_card_still_shows(team):
    await wake_quietly(team, run("rm README.md") + NOTHING)
    assert "rm README.md" in (await team.next_card()).text


async def test_the_word_silences_no_other_turn(team):
    await team.start()
    await direct_reply_to(team, team.sender, NOTHING, NOTHING_TO_REPORT)
