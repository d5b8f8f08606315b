"""Ways to talk to a `Team` that several tests share."""

import json
import re
import sqlite3
from contextlib import closing

from imbridge.common.codes import PAIRING_CODE
from tests.team import eventually


async def reply_to(team, user, text, expected, **options):
    """Mention the bot, and return its next message that holds `expected`."""
    await user.mentions(text, **options)
    return await team.hears(expected)


async def direct_reply_to(team, user, text, expected, **options):
    await user.writes(text, **options)
    return await team.hears(expected)


async def task_after(team, user, word, **options):
    """Run a command, and return its answer and the task that it ran in."""
    answer = await reply_to(team, user, f"!echo {word}", word, **options)
    return answer, team.audit("request")[-1]["task"]


async def stored(team, *words):
    """Wait for the last words that the bridge stores once it has a card's or progress's receipt."""

    def found():
        with closing(sqlite3.connect(team.owner.home.database)) as database:
            bodies = database.execute("SELECT body FROM outbox")
            return any(all(word in body for word in words) for (body,) in bodies)

    await eventually(found)


async def card_to_read(team, words):
    """People need a moment to answer a card, and a word without a code counts only after that."""
    card = await team.next_card()
    await stored(team, words, "the bridge was restarted")
    return card


async def new_code(team, *flags):
    done = await team.cli("pair", *flags)
    assert done.returncode == 0, done.stderr
    return re.search(PAIRING_CODE, done.stdout)[0]


async def roles(team):
    return dict(line.split()[:2] for line in (await team.cli("users")).stdout.splitlines()[1:])


async def status(team):
    return json.loads((await team.cli("status", "--json")).stdout)


async def waiting_delete(team):
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    return report, await team.next_card()


def allow(team, *command):
    team.settings.setdefault("rules", []).append({"action": "allow", "command": list(command)})


def last_prompt(team):
    """The latest text that the bridge itself gave to the model."""
    messages = team.rig.requests[-1]["messages"]
    contents = (message["content"] for message in reversed(messages) if message["role"] == "user")
    texts = (
        text
        for content in contents
        for text in ([content] if isinstance(content, str) else (b.get("text") for b in content))
    )
    return next(text for text in texts if text and (" writes:" in text or "on behalf of" in text))


class Hold:
    """A command that needs no card, and runs until the test lets it end."""

    command = "sh hold.sh"

    def __init__(self, team):
        self._folder = team.project
        team.file("hold.sh", "touch held; until [ -e go ]; do sleep 0.05; done; rm held go")
        allow(team, *self.command.split())

    async def reached(self):
        await eventually((self._folder / "held").exists)

    async def release(self):
        await self.reached()
        (self._folder / "go").touch()
        await eventually(lambda: not (self._folder / "go").exists())
