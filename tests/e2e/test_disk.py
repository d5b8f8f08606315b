"""A full disk, and a database that cannot be used."""

import asyncio
import errno
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import tomlkit

from imbridge.paths import Home
from tests.owner import IMBRIDGE
from tests.team import eventually


class SmallDisk:
    """The bridge's folder on a small file system, which only processes under `prefix` see."""

    def __init__(self, team, holder):
        self.folder = Path(f"/proc/{holder.pid}/root{team.owner.home.state}")
        team.prefix = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        team.owner.home = Home(self.folder / "config.toml", self.folder)

    def fill(self):

        with (self.folder / "filler").open("wb", buffering=0) as filler:
            filler.write(bytes(2**23))
            with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
                filler.write(b"0")

    def free(self):
        (self.folder / "filler").unlink()


@pytest.fixture
def disk(team):
    team.owner.home.create()
    script = 'mount -t tmpfs -o size=4m,mode=700 small "$0" && echo mounted && read -r _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, team.owner.home.state]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(team, holder)


async def audit_verifies(team):
    command = (*team.prefix, IMBRIDGE, "audit", "verify")
    return await (await asyncio.create_subprocess_exec(*command, env=team.owner.env)).wait() == 0


async def test_on_a_full_disk_a_message_is_refused_aloud_and_with_room_again_all_works(team, disk):
    await team.start()
    disk.fill()
    await team.sender.mentions("!echo first try")
    await team.hears("cannot write to its disk")
    disk.free()
    await team.sender.mentions("!echo second try")
    await team.hears("second try")
    assert [call["input"] for call in team.audit("call")] == ["echo second try"]
    assert await audit_verifies(team)


async def test_on_a_full_disk_an_approval_that_cannot_be_recorded_denies(team, disk):
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    disk.fill()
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


async def test_a_start_on_a_full_disk_says_so(team, disk):
    team.owner.write(tomlkit.dumps(team.config))
    disk.fill()
    await team.launch()
    assert await team.process.wait() == 1
    (line,) = team.log.splitlines()
    assert "database" in line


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
