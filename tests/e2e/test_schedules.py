"""Wake-ups and recurring jobs."""

import re
import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from imbridge.store import Store
from tests.conversation import last_prompt, reply_to
from tests.team import run, say, task_of

DAY = 86400


def bring_forward(team, seconds):
    """To the bridge, it is as if that much time had passed."""
    with closing(Store(team.owner.home)) as store:
        for schedule in store.schedules.by_due_time():
            store.schedules.save(replace(schedule, due=schedule.due - seconds))


async def be_away(team, seconds):
    await team.stop()
    bring_forward(team, seconds)
    await team.start()


@pytest.mark.on_every_platform
async def test_a_wake_up_outlasts_a_restart_and_continues_its_task_where_it_was_asked(team):
    await team.with_claude().start()
    wake = run("imbridge-chat wake 2h 'RECALL{}'") + say("Until later.")
    slept = await reply_to(team, team.sender, f"remember the quokka {wake}", "Until later.")
    await team.hears("wakes up at")
    await be_away(team, DAY)
    woken = await team.hears("scheduled task")
    assert "remember the quokka" in woken.text
    assert (task_of(woken), woken.room, woken.thread) == (task_of(slept), slept.room, slept.thread)
    assert "scheduled for now, on behalf of" in last_prompt(team)
    await reply_to(team, team.sender, "schedules", "Nothing is scheduled")


async def test_a_recurring_job_needs_a_card_at_any_level_and_keeps_its_time_zone(team):
    team.settings["level"] = "trusted"
    await team.start()
    request = "!imbridge-chat schedule '30 9 * * 1-5' Asia/Tokyo 'summarise the night'"
    await team.sender.mentions(request)
    card = await team.next_card()
    assert "30 9 * * 1-5 (Asia/Tokyo)\nsummarise the night" in card.text
    assert list(card.buttons) == ["Approve", "Deny"]
    await team.approver.clicks(card, "Deny")
    await team.hears("denied it")
    await reply_to(team, team.sender, "schedules", "Nothing is scheduled")

    await team.sender.mentions(request)
    await team.approver.clicks(await team.next_card(), "Approve")
    told = await team.hears("first runs at")
    due = datetime.fromisoformat(re.search(r"(\S+ 09:30) JST", told.text)[1])
    assert due.weekday() < 5
    assert 0 < due.replace(tzinfo=ZoneInfo("Asia/Tokyo")).timestamp() - time.time() <= 3 * DAY
