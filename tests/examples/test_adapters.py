"""The two example adapters, loaded through their entry points by a real `imbridge connect`."""

import asyncio
import json
import os
import tomllib
from itertools import count

import pytest

from tests.fakes.chat import DEADLINE
from tests.owner import IMBRIDGE, Owner
from tests.tools import ROOT

CONFIG = """
[chats.folder]
path = "{chat}"
senders = ["sender"]
approvers = ["approver"]

[projects.shop]
path = "{project}"
agent = "notes"
level = "read-only"

[agents.notes]
file = "todo.md"
"""


def install_examples(site):
    """Write the metadata that pip would, and return the folders to import from."""
    examples = [file.parent for file in ROOT.glob("examples/*/pyproject.toml")]
    for example in examples:
        project = tomllib.loads((example / "pyproject.toml").read_text())["project"]
        [(group, entries)] = project["entry-points"].items()
        [(name, target)] = entries.items()
        info = site / f"{name}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
    return [site, *examples]


class Room:
    """The people's side of the folder chat."""

    def __init__(self, folder):
        self.folder = folder
        self._numbers = count()
        (folder / "in").mkdir(parents=True)
        (folder / "out").mkdir()

    def send(self, **event):
        (self.folder / "event").write_text(json.dumps(event))
        (self.folder / "event").rename(self.folder / f"in/{next(self._numbers)}.json")

    async def shows(self, text):
        async with asyncio.timeout(DEADLINE):
            while True:
                for file in self.folder.glob("out/*.json"):
                    if text in (post := json.loads(file.read_text()))["text"]:
                        return post
                await asyncio.sleep(0.02)


async def test_a_note_is_saved_only_after_an_approver_clicks(room, note):
    room.send(not_an="event")
    room.send(user="sender", text="buy milk")
    card = await room.shows("buy milk")

    room.send(user="sender", token=card["buttons"]["Approve"])
    room.send(user="approver", text="whoami")  # events are handled in order
    await room.shows("folder:approver")
    assert not note.exists()

    room.send(user="approver", token=card["buttons"]["Approve"])
    await room.shows("Saved.")
    assert "buy milk" in note.read_text()
    assert (await room.shows("Approved by approver"))["buttons"] == {}


async def test_a_denied_or_stopped_note_is_not_saved(room, note):
    room.send(user="sender", text="buy milk")
    room.send(user="approver", token=(await room.shows("buy milk"))["buttons"]["Deny"])
    await room.shows("Not saved")

    room.send(user="sender", text="buy bread")
    await room.shows("buy bread")
    room.send(user="sender", text="stop")
    await room.shows("Stopped")
    assert not note.exists()


def test_the_login_that_the_agent_declares_is_protected(account):
    assert account.run("policy", "check", "cat ~/.notes/auth.json").stdout.startswith("deny")
    assert account.run("policy", "check", "cat ~/.notes/other.json").stdout.startswith("ask")


@pytest.fixture
def account(tmp_path):
    account = Owner(tmp_path)
    path = os.pathsep.join(map(str, install_examples(tmp_path / "site")))
    account.env |= {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    return account


@pytest.fixture
def note(account):
    return account.project / "todo.md"


@pytest.fixture
async def room(account, tmp_path):
    room = Room(tmp_path / "chat")
    account.write(CONFIG.format(chat=room.folder, project=account.project))
    bridge = await asyncio.create_subprocess_exec(IMBRIDGE, "connect", env=account.env)
    yield room
    bridge.terminate()
    assert await bridge.wait() == 0
