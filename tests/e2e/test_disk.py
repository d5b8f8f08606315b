"""A full disk, and a database that cannot be used."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
import tomlkit

from tests.conversation import Hold, allow, reply_to
from tests.owner import IMBRIDGE
from tests.small_disk import small_disk
from tests.team import eventually, say


@pytest.fixture
def disk(team):
    with small_disk(team, megabytes=16) as disk:
        yield disk


async def cli(team, *arguments):
    """What one of the owner's commands prints. It sees the small disk, and must succeed."""
    process = await asyncio.create_subprocess_exec(
        *(*team.prefix, IMBRIDGE, *arguments),
        env=team.owner.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    printed = (await process.communicate())[0].decode()
    assert process.returncode == 0, printed
    return printed


async def audit_verifies(team):
    return "is whole" in await cli(team, "audit", "verify")


async def test_a_command_that_fills_the_disk_is_stopped_and_its_file_removed_from_chat(team, disk):
    # The task's copy is on the small disk. The command takes whatever is freed.
    team.file("flood.sh", "while :; do head -c 1M /dev/zero >>big.log; sleep 0.01; done 2>&-")
    allow(team, "sh", "flood.sh")
    await team.with_git().start()
    whole = disk.reserve
    await team.sender.mentions("!sh flood.sh")
    await eventually(lambda: "The disk that holds" in team.log)
    (big,) = disk.folder.rglob("big.log")

    await reply_to(team, team.sender, "stop", "disk is full")
    await team.hears("Stopped by")
    await team.sender.mentions("!rm big.log")
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("exit 0")
    assert not big.exists()
    assert [record["outcome"] for record in team.audit("decision")] == ["approved"]
    assert not any("not taken" in message.text for message in team.chat.posted)
    await eventually(lambda: "room again" in team.log and disk.reserve > 0.9 * whole)
    assert await audit_verifies(team)


@pytest.mark.parametrize("end", ["stop", "kill"])
async def test_a_restart_on_a_full_disk_works_keeps_the_pause_and_says_so(team, disk, end):
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    disk.fill()
    await reply_to(team, team.approver, "pause", "Paused")
    # However much people ask for, they leave enough for a restart.
    for _ in range(10):
        disk.fill()
        await cli(team, "pause")
    assert 0 < disk.reserve <= 2**18
    await getattr(team, end)()
    disk.fill()

    earlier = team.log
    await team.start()
    await team.hears("interrupted")
    await team.chat.until(lambda: not card.buttons)
    await eventually(lambda: "The disk that holds" in team.log.removeprefix(earlier))
    status = await cli(team, "status")
    assert "Paused by" in status
    assert "is full" in status
    assert (team.project / "README.md").exists()


async def test_on_a_full_disk_work_for_an_agent_is_refused_or_waits(team, disk):
    await team.with_claude().start()
    await cli(team, "pause")
    await reply_to(team, team.sender, say("From the queue."), "Queued")
    disk.fill()
    await cli(team, "resume")
    refusal = await reply_to(team, team.approver, say("Never."), "not taken")
    assert "disk is full" in refusal.text
    await reply_to(team, team.approver, "!cat README.md", "A shop.")
    assert not team.rig.requests
    disk.free()
    await team.hears("From the queue.")


@pytest.mark.parametrize("where", ["chat", "terminal"])
async def test_stop_and_pause_work_when_nothing_can_be_written(team, disk, where):
    hold = Hold(team)
    await team.start()
    await reply_to(team, team.sender, "!imbridge-chat wake 1h later", "You will be woken")
    await team.sender.mentions(f"!{hold.command}")
    await hold.reached()
    await reply_to(team, team.sender, "!touch queued", "Queued")
    disk.fill_the_reserve_too()

    if where == "chat":
        await reply_to(team, team.sender, "stop", "Nothing can be saved")
        said = (await reply_to(team, team.approver, "pause", "Paused")).text
    else:
        await cli(team, "stop", team.audit("request")[0]["task"])
        said = await cli(team, "pause")
    assert "is full" in said
    assert "Nothing can be saved" in said
    for news in ("dropped: 1", "was cancelled", "Stopped by"):
        await team.hears(news)
    await eventually(lambda: not team.processes())
    assert not any("not taken" in message.text for message in team.chat.posted)

    disk.free()
    await reply_to(team, team.sender, "schedules", "Nothing is scheduled")
    await team.kill()
    await team.start()
    status = json.loads(await cli(team, "status", "--json"))
    assert status["paused_by"]
    assert status["tasks"] == []
    assert "warning" not in status
    assert not (team.project / "queued").exists()


async def test_with_no_room_at_all_a_message_is_refused_aloud_and_later_all_works(team, disk):
    await team.start()
    disk.fill_the_reserve_too()
    await team.sender.mentions("!echo first try")
    await team.hears("cannot write to its disk")
    disk.free()
    await team.sender.mentions("!echo second try")
    await team.hears("second try")
    assert [call["input"] for call in team.audit("call")] == ["echo second try"]
    assert await audit_verifies(team)


async def test_with_no_room_at_all_an_approval_that_cannot_be_recorded_denies(team, disk):
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    disk.fill_the_reserve_too()
    # A record would still fit into what is left of the log's last block.
    while team.owner.home.audit_log.stat().st_size % 4096 < 3900 and not any(
        "was lost" in line for line in team.log.splitlines()
    ):
        await team.sender.is_refused(card, "Approve")
    assert "cannot be written" in await team.approver.is_refused(card, "Approve")
    await team.hears("The command was not run")
    await team.chat.until(lambda: not card.buttons)
    assert (team.project / "README.md").exists()
    disk.free()
    assert await team.stop() == 0
    assert await audit_verifies(team)


async def test_queued_work_waits_out_a_full_disk_and_the_running_turn_is_answered(team, disk):
    team.file("job.sh", "touch began; until [ -e go ]; do sleep 0.1; done; echo Went on.")
    team.settings["rules"] = [{"action": "allow", "command": "sh job.sh"}]
    await team.start()
    await team.sender.mentions("!sh job.sh")
    await team.sender.mentions("!cat README.md")
    await team.hears("Queued")
    await eventually((team.project / "began").exists)
    disk.fill()
    team.file("go")
    await team.hears("Went on.")
    await eventually(lambda: "stays queued" in team.log)
    disk.free()
    await team.hears("A shop.")

    await team.stop()
    await team.start()
    await team.sender.mentions("whoami")
    await team.hears("a sender")
    assert not any("interrupted" in message.text for message in team.chat.posted)


async def test_a_turn_that_ended_on_a_full_disk_is_saved_when_the_bridge_stops(team, disk):
    hold = Hold(team)
    await team.start()
    await team.sender.mentions(f"!{hold.command}")
    await hold.reached()
    disk.fill()
    await hold.release()
    await team.hears("exit 0")
    assert "held in memory" in team.log
    await team.stop()
    disk.free()

    await team.start()
    await reply_to(team, team.sender, "whoami", "a sender")
    assert not any("interrupted" in message.text for message in team.chat.posted)
    assert len(team.audit("turn")) == 1


async def test_a_first_start_on_a_full_disk_says_so(team, disk):
    team.owner.write(tomlkit.dumps(team.config))
    disk.fill()
    await team.launch()
    assert await team.process.wait() == 1
    (line,) = team.log.splitlines()
    assert "is full" in line


def overwrite(path, offset, count):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * count)


def query(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchone()


def spoil_a_table(path):
    (page,) = query(path, "SELECT rootpage FROM sqlite_schema WHERE name = 'bindings'")
    overwrite(path, (page - 1) * 4096, 4096)


HARMS = {
    "header": (lambda path: overwrite(path, 0, 100), "is damaged"),
    "page": (spoil_a_table, "is damaged"),
    "row": (lambda p: query(p, "UPDATE requests SET state = 'queued', body = '{'"), "is damaged"),
    "newer": (lambda path: query(path, "PRAGMA user_version = 99"), "a newer imbridge"),
}


async def test_a_damaged_or_newer_database_is_named_and_left_as_it_is(team, tmp_path):
    await team.start()
    await team.sender.mentions("!cat README.md")
    await team.hears("A shop.")
    await team.stop()
    database = team.owner.home.database
    sound = shutil.copy(database, tmp_path)
    for name, (harm, complaint) in HARMS.items():
        shutil.copy(sound, database)
        harm(database)
        harmed = database.read_bytes()
        refused = await team.cli("connect")
        assert refused.returncode == 78, name
        assert f"{database} " in refused.stderr, name
        assert complaint in refused.stderr, name
        assert database.read_bytes() == harmed, name

    database.rename(tmp_path / "moved away")
    await team.start()
    await team.sender.mentions("!echo afresh")
    await team.hears("afresh")
    assert await audit_verifies(team)
