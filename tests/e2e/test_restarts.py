"""kill -9 and SIGTERM at each stage of a request, and what people see afterwards."""

import sqlite3
from contextlib import closing, suppress

import psutil
import pytest

from tests.conversation import stored
from tests.team import eventually, run, say, task_of

# Runs until it is ended, with a grandchild in a session of its own. A second run finishes.
ENDLESS = """
echo ran >> tally
[ -e again ] && exec echo "Finished this time."
setsid sleep 601 >/dev/null 2>&1 &
sleep 602
"""


def allow_endless_job(team):
    team.file("job.sh", ENDLESS)
    team.settings["rules"] = [{"action": "allow", "command": "sh job.sh"}]


async def job_is_running(team):
    def sleepers():
        count = 0
        for process in team.processes():
            with suppress(psutil.NoSuchProcess):  # it has ended since it was listed
                count += process.name() == "sleep"
        return count

    await eventually(lambda: sleepers() == 2)


async def crash(team):
    await team.kill()
    await eventually(lambda: not team.processes())


@pytest.mark.on_every_platform
async def test_after_a_kill_the_card_expires_queued_work_runs_and_resume_asks_again(team):
    team.config["limits"]["parallel_tasks"] = 1
    await team.start()
    report = team.file("report.csv")
    asked = await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    await team.sender.mentions("!cat README.md", follows=asked)
    await team.hears("Queued")
    await stored(team, "the bridge was restarted")
    await crash(team)

    await team.start()
    notice = await team.hears("interrupted by a restart")
    assert task_of(notice) == team.task_behind(card)
    await team.hears("A shop.")
    await team.shows(card, "Expired: the bridge was restarted")
    await team.chat.until(lambda: not card.buttons)

    await team.sender.mentions("resume", follows=asked)
    new_card = await team.next_card()
    await team.approver.clicks(card, "Approve")
    await eventually(lambda: team.audit("refused"))
    assert report.exists()
    await team.approver.clicks(new_card, "Approve")
    await team.hears("exit 0")
    assert not report.exists()
    assert [turn["outcome"] for turn in team.audit("turn")] == ["lost", "answered", "answered"]


@pytest.mark.on_every_platform(always=True)
async def test_a_message_runs_once_however_often_it_is_delivered_also_across_a_kill(team):
    await team.start()
    await team.sender.mentions("!cat README.md")
    await team.chat.redeliver()
    await eventually(lambda: team.audit("call"))
    await crash(team)
    await team.start()
    await team.chat.redeliver()
    await team.sender.mentions("whoami")
    await team.hears("a sender")
    assert len(team.audit("request")) == len(team.audit("call")) == 1


@pytest.mark.parametrize("sandbox", ["required", "off"])
async def test_a_kill_ends_claude_and_all_it_started_and_the_turn_waits_for_resume(team, sandbox):
    allow_endless_job(team)
    team.settings["sandbox"] = sandbox
    await team.with_claude().start()
    await team.sender.mentions(run("sh job.sh"))
    await job_is_running(team)
    progress = await team.chat.message("Working on task")
    await stored(team, "Interrupted.")
    await crash(team)

    team.file("again")
    await team.start()
    await team.hears("Say resume to continue")
    await team.shows(progress, "Interrupted.")
    assert (team.project / "tally").read_text() == "ran\n"

    await team.sender.mentions("resume")
    assert task_of(await team.hears("DONE Finished this time.")) == task_of(
        await team.chat.message("interrupted by a restart")
    )
    assert "You were interrupted" in team.prompts()


async def test_a_new_request_ends_the_offer_to_resume(team):
    await team.start()
    await team.sender.mentions("!rm README.md")
    await team.next_card()
    await crash(team)
    await team.start()
    await team.sender.mentions("!cat README.md")
    await team.hears("A shop.")
    await team.sender.mentions("resume")
    await team.hears("Your next message")


async def test_an_answer_that_was_not_sent_yet_is_sent_after_a_kill_and_nothing_runs_again(team):
    await team.start()
    team.chat.fail("error", 1000)
    await team.sender.mentions("!cat README.md")
    await eventually(lambda: team.audit("turn"))
    await crash(team)
    team.chat.mend()
    await team.start()
    await team.chat.redeliver()
    await team.sender.mentions("whoami")
    await team.hears("a sender")
    assert sum("A shop." in message.text for message in team.chat.posted) == 1
    assert len(team.audit("request")) == len(team.audit("call")) == 1


async def test_queued_work_waits_until_its_chat_is_back_and_keeps_its_attachment(team):
    await team.with_claude().start()
    await team.approver.mentions("pause")
    await team.sender.mentions(say("Got it."), file=("notes.txt", b"figures"))
    await team.hears("Queued")
    await crash(team)
    with closing(sqlite3.connect(team.owner.home.database)) as database, database:
        database.execute("DELETE FROM notes")  # lifts the pause
    team.chat.down = True
    await team.launch()
    await eventually(lambda: "Reconnecting to telegram" in team.log)
    assert "reconnecting" in (await team.cli("status")).stdout
    assert not team.rig.requests
    team.chat.down = False
    await team.hears("Got it.")
    (kept,) = team.owner.home.tasks.rglob("notes.txt")
    assert kept.read_bytes() == b"figures"


async def test_a_spare_agent_leaves_no_process_and_no_folder(team):
    team.config["limits"]["spare_agents"] = 1
    await team.with_claude().start()
    await eventually(team.processes)
    (spare,) = team.owner.home.tasks.iterdir()
    await crash(team)
    await team.start()
    await eventually(lambda: not spare.exists() and team.processes())
    assert await team.stop() == 0
    assert not team.processes()
    assert not list(team.owner.home.tasks.iterdir())


@pytest.mark.on_every_platform
async def test_sigterm_tells_everyone_before_it_exits_and_keeps_the_queue(team):
    allow_endless_job(team)
    await team.start()
    await team.approver.mentions("!rm README.md")
    card = await team.next_card()
    asked = await team.sender.mentions("!sh job.sh")
    await job_is_running(team)
    await team.sender.mentions("!cat README.md", follows=asked)
    await team.hears("Queued")

    assert await team.stop() == 0
    assert not team.processes()
    assert not card.buttons
    assert sum("shutting down" in message.text for message in team.chat.posted) == 2
    assert not any("Working on task" in message.text for message in team.chat.posted)

    await team.start()
    await team.hears("A shop.")
    assert not any("by a restart" in message.text for message in team.chat.posted)


@pytest.mark.parametrize("platform", ["telegram", "slack", "matrix"])
async def test_a_mention_sent_while_down_runs_if_recent_and_else_is_called_too_old(team):
    await team.start()
    await team.stop()
    await team.sender.mentions("!echo stale news", age=3600)
    await team.sender.mentions("!cat README.md", age=60)
    await team.start()
    await team.hears("60 min ago, while I was away")
    await team.hears("A shop.")
    assert [request["text"] for request in team.audit("request")] == ["cat README.md"]


@pytest.mark.parametrize("platform", ["matrix"])
async def test_the_main_job_outlasts_a_restart_of_synapse_and_one_of_the_bridge(team):
    await team.with_claude().start()
    first, second = team.file("first.csv"), team.file("second.csv")
    script = run("rm -f first.csv") + run("rm second.csv") + say("Both are gone.")
    await team.sender.mentions(script)
    card = await team.next_card()
    await team.chat.until(lambda: card.buttons)
    await team.chat.restart_server()
    await team.approver.clicks(card, "Approve")
    card = await team.next_card()
    assert not first.exists()

    await team.chat.until(lambda: card.buttons)
    await stored(team, "rm second.csv")
    await crash(team)
    await team.start()
    await team.hears("interrupted by a restart")
    await team.chat.until(lambda: not card.buttons)
    assert second.exists()

    await team.sender.mentions("resume")
    for _ in range(2):  # the scripted model starts from the top
        await team.approver.clicks(await team.next_card(), "Approve")
    assert task_of(await team.hears("Both are gone.")) == team.task_behind(card)
    assert not second.exists()
    assert (await team.cli("audit", "verify")).returncode == 0
