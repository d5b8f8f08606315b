"""The public fake chat, as an installed adapter with a credential."""

from pydantic import SecretStr

from imbridge.ports.chat import ChatPlugin
from imbridge.ports.settings import ChatSettings
from imbridge.testing import FakeChat
from imbridge.testing.chat import MemoryAdapter

TOKEN = "memory-0123456789-abcdefghij"


class MemorySettings(ChatSettings):
    token: SecretStr


class MemoryChat(FakeChat):
    def __init__(self, clock):
        super().__init__(clock.now)
        self.clock = clock
        self.plugin = ChatPlugin(MemorySettings, lambda settings: MemoryAdapter(self))

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        """There is nothing to release."""

    def settings(self):
        return super().settings() | {"token": TOKEN}

    def user(self, number):
        return f"U{2000 + number}"
