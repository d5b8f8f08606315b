"""Put the owner's account back as release 0.1.0 left it, in a new place and at today's date."""

import json
import sqlite3
import tarfile
import time
from contextlib import AsyncExitStack, asynccontextmanager, closing
from datetime import date
from pathlib import Path

from tests.fakes.platforms import fake_chat
from tests.release.stand_in import PinnedPlatform
from tests.team import Team

FIXTURES = Path(__file__).with_name("fixtures")
SITE = Path(__file__).with_name("site")
ROOT_MARK = "@ROOT@"  # stands for the folder that holds the account
BUILT_IN_CHATS = ("telegram", "slack", "dingtalk")

_TIMES = {
    "seen": "at",
    "tasks": "used_at",
    "requests": "at",
    "bindings": "at",
    "outbox": "at",
    "schedules": "due",
    "pairing_codes": "expires_at",
}


def pinned(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def state_folder(team):
    return Path(team.owner.env["IMBRIDGE_HOME"])


@asynccontextmanager
async def pinned_team(folder, *other_chats):
    """Not started yet. Its first chat and its agent are the adapters in `site`."""
    async with AsyncExitStack() as stack:
        chats = (PinnedPlatform(), *map(fake_chat, other_chats))
        for chat in chats:
            await stack.enter_async_context(chat)
        team = await stack.enter_async_context(Team(folder, *chats))
        team.owner.env["PYTHONPATH"] = str(SITE)
        team.config["projects"]["shop"] = team.settings = {
            "path": str(team.project),
            "agent": "pinned",
            "rules": [{"action": "allow", "command": "imbridge-chat"}],
        }
        team.config["agents"]["pinned"] = {"greeting": "Ahoy."}
        team.config["limits"] = {"spare_agents": 0}
        yield team
    assert "Traceback" not in team.log
    assert not any(chat.violations for chat in chats)


def restore(team):
    root = team.owner.account.parent
    with tarfile.open(FIXTURES / "account.tar.gz") as archive:
        for member in archive:
            path = root / member.name
            if member.isdir():
                path.mkdir(exist_ok=True)
            else:
                content = archive.extractfile(member).read()
                path.write_bytes(content.replace(ROOT_MARK.encode(), bytes(root)))
            path.chmod(member.mode)
    script = (FIXTURES / "state.sql").read_text().replace(ROOT_MARK, str(root))
    with closing(sqlite3.connect(state_folder(team) / "state.db")) as database:
        database.executescript(script)
        _move_to_today(database, time.time() - pinned("facts")["made_at"])


def _move_to_today(database, seconds):
    """Or the tasks would be cleared away as old, and the schedules would be overdue."""
    with database:
        for table, column in _TIMES.items():
            database.execute(f"UPDATE {table} SET {column} = {column} + ?", (seconds,))
        database.execute("UPDATE schedules SET body = json_set(body, '$.due', due)")
        database.execute("UPDATE usage SET day = ?", (date.today().isoformat(),))
