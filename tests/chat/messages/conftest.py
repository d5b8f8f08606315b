"""The bridge in this process, with a scripted agent, and a real adapter on its platform's fake."""

import logging

import pytest

from tests.fakes.platforms import fake_chat
from tests.inprocess.team import InProcessTeam
from tests.team import User, eventually


class PlatformTeam(InProcessTeam):
    def __init__(self, folder, monkeypatch, chat):
        super().__init__(folder, monkeypatch)
        self._memory, self.chat, self.table = self.chat, chat, chat.settings()
        self.config["chats"][chat.name] = self.table
        for role in ("sender", "approver", "second_approver", "stranger"):
            setattr(self, role, User(chat, getattr(chat, role)))

    async def start(self):
        chat, self.chat = self.chat, self._memory
        await super().start()
        self.chat = chat
        await eventually(lambda: all(c.state == "connected" for c in self._bridge.connections.all))
        return self

    async def asks(self, user, text="", **options):
        """Mention the bot, and return the message and the prompt of its turn."""
        turns = len(self.agent.prompts)
        sent = await user.mentions(f"{text} SAY{{Answer {turns}.}}", **options)
        await self.hears(f"Answer {turns}.")
        return sent, self.agent.prompts[turns]


@pytest.fixture
def platform():
    return "slack"


@pytest.fixture
async def team(platform, tmp_path, monkeypatch, caplog):
    chat = fake_chat(platform)
    chat.rate_limits = False
    async with chat:
        team = PlatformTeam(tmp_path, monkeypatch, chat)
        yield team
        await team.stop()
    records = (*caplog.get_records("call"), *caplog.records)
    assert not [each for each in records if each.exc_info and each.levelno >= logging.ERROR]
    assert not chat.violations
