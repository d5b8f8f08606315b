"""Wake-ups and recurring jobs."""

import re
import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from imbridge.common.codes import TASK_ID
from imbridge.store import Store
from tests.conversation import direct_reply_to, last_prompt, reply_to
from tests.team import run, say, task_of

DAY = 86400


def id_in(message):
    return re.search(f"cancel ({TASK_ID})", message.text)[1]


def bring_forward(team, seconds):
    """To the bridge, it is as if that much time had passed."""
    with closing(Store(team.owner.home)) as store:
        for schedule in store.schedules.by_due_time():
            store.schedules.save(replace(schedule, due=schedule.due - seconds))


async def be_away(team, seconds):
    await team.stop()
    bring_forward(team, seconds)
    await team.start()


async def recurring(team, text):
    """Have an hourly job approved. The hour is far off, so that it runs only when it is moved."""
    minute = (time.gmtime().tm_min + 30) % 60
    await team.sender.writes(f"!imbridge-chat schedule '{minute} * * * *' UTC '{text}'")
    card = await team.next_card()
    await team.approver.writes(f"approve {await team.code_of(card)}")
    job = id_in(await team.hears("first runs at"))
    await team.hears("Scheduled as")
    return job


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


async def test_schedules_are_listed_and_cancelled_by_their_creator_or_an_approver(team):
    await team.start()
    own = id_in(await reply_to(team, team.sender, "!imbridge-chat wake 1h check CI", "wakes up"))
    other = id_in(await reply_to(team, team.approver, "!imbridge-chat wake 2h ship", "wakes up"))
    listed = await reply_to(team, team.sender, "schedules", "cancel ID")
    assert re.search(f"{own} at .*: check CI\n.*{other} at .*: ship", listed.text)
    await reply_to(team, team.sender, "schedules", "Nothing", room=team.chat.other_room)
    await reply_to(team, team.sender, f"cancel {other}", "Only its creator or an approver")
    await reply_to(team, team.sender, f"取消 {own}。", "Cancelled")
    await reply_to(team, team.second_approver, f"cancel {other}", "Cancelled")
    await be_away(team, DAY)
    await reply_to(team, team.sender, "schedules", "Nothing is scheduled")
    assert len(team.audit("request")) == 2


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


async def test_a_job_that_was_missed_many_times_runs_once_and_its_calls_still_ask(team):
    await team.start()
    job = await recurring(team, "rm README.md")
    await be_away(team, 3 * DAY)
    card = await team.next_card()
    assert "Scheduled for" in card.text
    assert (team.project / "README.md").exists()
    await team.approver.writes(f"approve {await team.code_of(card)}")
    await team.hears("scheduled task")
    assert job in (await direct_reply_to(team, team.sender, "schedules", "cancel ID")).text
    by_person, by_job = team.audit("request")
    assert (by_job["origin"], by_job["person"]) == ("schedule", by_person["person"])
    assert by_job["task"] != by_person["task"]


async def test_a_job_runs_beside_its_busy_creator_but_not_beside_its_own_last_run(team):
    await team.start()
    await recurring(team, "imbridge-chat ask Ready?")
    await team.sender.writes("!rm README.md")
    await team.next_card()

    async def an_hour_passes():
        bring_forward(team, 3600)
        await team.approver.writes("!imbridge-chat wake 9d ls")  # the bridge then looks at once

    await an_hour_passes()
    await team.chat.message("The agent asks")
    await an_hour_passes()
    await team.hears("Its last run has not finished.")


async def test_a_schedule_has_its_creators_rights_as_they_stand_when_it_is_due(team):
    await team.start()
    await direct_reply_to(team, team.sender, "!imbridge-chat wake 1h 'echo a > a.txt'", "woken")
    await direct_reply_to(team, team.approver, "!imbridge-chat wake 1h 'echo b > b.txt'", "woken")
    team.config["chats"][team.chat.name]["senders"] = []
    team.settings["level"] = "read-only"
    await be_away(team, DAY)
    assert "may no longer use this bot" in (await team.hears("was cancelled")).text
    assert "echo b > b.txt" in (await team.next_card()).text
    assert not list(team.project.glob("*.txt"))


async def test_a_task_that_keeps_waking_itself_comes_to_need_a_card(team):
    await team.start()
    wake = "imbridge-chat wake 1s"
    await team.sender.writes("!" + f"{wake} true; " * 9 + f"{wake} '{wake} pwd'")
    card = await team.next_card()
    assert "10 times with no word from anyone" in card.text
    await team.approver.writes(f"deny {await team.code_of(card)}")
    await team.hears("denied it")
    await direct_reply_to(team, team.sender, "!imbridge-chat wake 1h pwd", "You will be woken")
