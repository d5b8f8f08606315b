"""Wake-ups and recurring jobs."""

import re
import time

import pytest

from imbridge.common.codes import TASK_ID
from tests.conversation import direct_reply_to, reply_to

HOUR = 3600
DAY = 24 * HOUR


@pytest.fixture
def team(team):
    """With the shell as its agent, a schedule's text is a command."""
    team.settings["agent"] = "shell"
    return team


def id_in(message):
    return re.search(f"cancel ({TASK_ID})", message.text)[1]


async def be_away(team, seconds):
    await team.stop()
    team.clock.jump(seconds)
    await team.start()


async def an_hour_passes(team):
    """All at once, so that none of it counts against the turn that then begins."""
    team.clock.jump(HOUR)
    await team.clock.advance(10)


async def recurring(team, text):
    """Have an hourly job approved, which first runs in half an hour."""
    minute = (time.gmtime(team.clock.now()).tm_min + 30) % 60
    await team.sender.writes(f"!imbridge-chat schedule '{minute} * * * *' UTC '{text}'")
    card = await team.next_card()
    await team.approver.writes(f"approve {await team.code_of(card)}")
    job = id_in(await team.hears("first runs at"))
    await team.hears("Scheduled as")
    return job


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
    team.config["approvals"]["timeout_seconds"] = DAY
    await team.start()
    await recurring(team, "imbridge-chat ask Ready?")
    await team.sender.writes("!rm README.md")
    await team.next_card()

    await an_hour_passes(team)
    await team.chat.message("The agent asks")
    await an_hour_passes(team)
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
    await team.hears("You will be woken")
    await team.clock.advance(1)
    card = await team.next_card()
    assert "10 times with no word from anyone" in card.text
    await team.approver.writes(f"deny {await team.code_of(card)}")
    await team.hears("denied it")
    await direct_reply_to(team, team.sender, "!imbridge-chat wake 1h pwd", "You will be woken")


@pytest.mark.on_every_runner
async def test_a_wake_up_comes_at_its_time_and_not_before(team):
    await team.start()
    await direct_reply_to(team, team.sender, "!imbridge-chat wake 10m 'cat README.md'", "woken")
    await team.clock.advance(8 * 60)
    assert len(team.audit("request")) == 1
    await team.clock.advance(2 * 60)
    await team.hears("A shop.")
