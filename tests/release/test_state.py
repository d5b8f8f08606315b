"""Today's code carries on with what release 0.1.0 stored."""

import json
import re

import pytest

from tests.fakes.chat import Posted, Sent
from tests.release.comparing import differences
from tests.release.released import BUILT_IN_CHATS, pinned, state_folder
from tests.team import run

FACTS = pinned("facts")
TASKS = FACTS["tasks"]
THREADS = {name: Sent(**fields) for name, fields in FACTS["threads"].items()}

OWNERS_FILES = {
    "README.md": "A shop.\n",
    "notes.txt": "The owner's own edit.\n",
    "old.txt": "Old.\n",
    "prices.txt": "10\n",
}
DELIVERED = {"added.txt": "new\n", "old.txt": None, "prices.txt": "12\n"}
UNCOMMITTED = {"README.md": "A shop.\nHalf a thought.\n", "draft.txt": "Not committed yet.\n"}


def has_files(team, wanted):
    found = {path.name: path.read_text() for path in team.project.iterdir() if path.is_file()}
    assert found == {name: text for name, text in wanted.items() if text is not None}


async def succeeds(team, *arguments):
    done = await team.cli(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


async def test_the_card_expires_and_queued_work_runs_once_the_pause_is_lifted(upgraded):
    team = await upgraded.start()
    chat = team.chat
    card = await chat.until(lambda: chat.find(chat.room, FACTS["card"]["id"]))
    assert "restarted" in card.text
    assert not card.buttons
    assert TASKS["waiting"] in (await team.hears("interrupted")).text
    stale = Posted(card.id, card.room, "", first_buttons=FACTS["card"]["buttons"])
    assert "expired" in await team.approver.is_refused(stale, "Approve")
    assert chat.positions[0] == FACTS["position"]

    status = json.loads(await succeeds(team, "status", "--json"))
    assert status["paused_by"] == "owner"
    assert [(task["id"], task["queued"]) for task in status["tasks"]] == [(TASKS["waiting"], 1)]
    assert differences(FACTS["today"], status["today"]) == []

    await succeeds(team, "resume")
    answer = await team.hears("A shop.")
    assert answer.thread == THREADS["waiting"].thread
    assert "Turn 2 of this session" in answer.text
    await succeeds(team, "audit", "verify")


@pytest.mark.parametrize("other_chats", [BUILT_IN_CHATS])
async def test_unsent_replies_go_out(upgraded):
    await upgraded.start()
    for chat in upgraded.chats:
        reply = await chat.message(f"{chat.name}:{chat.approver}")
        assert reply.room == chat.room


async def test_tasks_schedules_and_people_are_known(upgraded):
    team = await upgraded.start()
    chat = team.chat
    await team.hears("interrupted")
    tasks = (await chat.reply_to(chat.sender, "tasks")).text
    assert all(task in tasks for task in TASKS.values())
    schedules = (await chat.reply_to(chat.sender, "schedules")).text
    assert "Look at the build" in schedules
    assert re.search(r"CES?T \(0 9 1 7 \*\).*Write the yearly report", schedules)

    assert "a sender" in (await chat.reply_to(chat.user(1), "whoami")).text
    assert "an approver" in (await chat.reply_to(chat.user(2), "whoami")).text
    assert "Welcome" in (await chat.reply_to(chat.user(3), FACTS["pairing_code"])).text


async def test_the_audit_log_verifies_and_reads_the_same(upgraded):
    await succeeds(upgraded, "audit", "verify")
    shown = (await succeeds(upgraded, "audit", "show", "--json")).splitlines()
    now, then = dict(enumerate(map(json.loads, shown))), dict(enumerate(pinned("audit")))
    assert differences(then, now) == []


async def test_the_anchor_shows_that_the_log_was_cut(upgraded):
    log = state_folder(upgraded) / "audit.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:3]))
    assert (await upgraded.cli("audit", "verify")).returncode == 1


async def test_delivered_work_is_applied_with_no_bridge_running(upgraded):
    has_files(upgraded, OWNERS_FILES)
    await succeeds(upgraded, "apply", TASKS["finished"])
    has_files(upgraded, OWNERS_FILES | DELIVERED)


async def test_the_old_copy_shows_its_changes_and_takes_a_follow_up(upgraded):
    team = await upgraded.start()
    chat, thread = team.chat, THREADS["finished"]
    await succeeds(team, "resume")
    diff = (await chat.reply_to(chat.sender, "diff", thread)).text
    assert set(re.findall(r"diff --git a/(\S+)", diff)) == {*DELIVERED, *UNCOMMITTED}

    await team.sender.mentions(run("cat notes.txt draft.txt prices.txt"), follows=thread)
    answer = await team.hears("The owner's own edit.\nNot committed yet.\n12\nstatus 0")
    assert "Turn 2 of this session" in answer.text
    await team.sender.mentions("WRITE{later.txt Later.}", follows=thread)
    await team.hears("Turn 3 of this session")
    has_files(team, OWNERS_FILES)

    await succeeds(team, "apply", TASKS["finished"])
    has_files(team, OWNERS_FILES | DELIVERED | UNCOMMITTED | {"later.txt": "Later.\n"})
    team.git("fsck", "--strict")


async def test_the_old_copy_takes_in_the_owners_newer_edits(upgraded):
    team = await upgraded.start()
    chat, thread = team.chat, THREADS["finished"]
    await succeeds(team, "resume")
    newer = {"notes.txt": "The owner's newer edit.\n"}
    team.file("notes.txt", newer["notes.txt"])
    assert "notes.txt" in (await chat.reply_to(chat.sender, "sync", thread)).text
    await team.sender.mentions(run("cat notes.txt"), follows=thread)
    await team.hears("The owner's newer edit.")

    await succeeds(team, "apply", TASKS["finished"])
    has_files(team, OWNERS_FILES | DELIVERED | UNCOMMITTED | newer)
