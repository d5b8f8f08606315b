"""The people's side of a chat: what they do, and what they see."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from imbridge.ports.chat import Chat

T = TypeVar("T")

DEADLINE = 60  # seconds


@dataclass
class Sent:
    """A person's message."""

    id: str
    room: str  # as the adapter's `Place.room`
    thread: str | None = None


@dataclass
class Posted:
    """The bot's message as a person sees it now."""

    id: str
    room: str
    text: str  # with the markup resolved; for a file, its name
    thread: str | None = None  # the thread or the topic
    reply_to: str | None = None
    buttons: dict[str, str] = field(default_factory=dict)  # label -> what a click sends
    first_buttons: dict[str, str] = field(default_factory=dict)  # a stale client still has these
    file: bytes | None = None
    is_picture: bool = False  # the file is shown in place
    edits: int = 0
    pings: list[str] = field(default_factory=list)  # who or what it would notify
    links: list[str] = field(default_factory=list)  # targets of its links and images
    unfurls: bool = False
    at: float = 0  # `time.monotonic()` on arrival


class FakePlatform(ABC):
    """A stand-in for a chat platform, in which a test acts as the people."""

    name: str  # of its `[chats.NAME]`
    room: str  # the group in which people speak unless told otherwise
    sender: str
    approver: str
    stranger: str
    adapter: Chat | None = None  # None: it is installed, under `name`

    def __init__(self) -> None:
        self.posted: list[Posted] = []
        self.notices: list[tuple[str, str]] = []  # (user, text) shown to one clicker alone
        self.seen: list[str] = []  # ids of the messages that the bot marked as taken
        self.violations: list[str] = []  # requests that broke a limit of size, format or rate
        self.connections = 0  # how often the bot has connected or begun to poll
        self._change = asyncio.Event()

    def changed(self) -> None:
        """Subclasses call this after every change to the above."""
        self._change.set()
        self._change = asyncio.Event()

    async def until(self, condition: Callable[[], T | None], deadline: float = DEADLINE) -> T:
        """Wait until `condition()` is true, and return what it gave."""
        try:
            async with asyncio.timeout(deadline):
                while not (result := condition()):
                    await self._change.wait()
        except TimeoutError:
            shown = "\n".join(f"  {m.text[:600]!r} {list(m.buttons)}" for m in self.posted[-15:])
            raise AssertionError(f"{self.name}: waited in vain. The chat has:\n{shown}") from None
        return result

    async def message(self, text: str, deadline: float = DEADLINE) -> Posted:
        """Wait for a message of the bot's that holds `text`."""
        return await self.until(
            lambda: next((m for m in self.posted if text in m.text), None), deadline
        )

    async def card(self, text: str = "") -> Posted:
        """Wait for a card that holds `text`, and that has not been decided."""
        return await self.until(
            lambda: next((m for m in self.posted if len(m.buttons) > 1 and text in m.text), None)
        )

    @abstractmethod
    def settings(self) -> dict[str, object]:
        """The `[chats.NAME]` table: address, credentials, `senders` and `approvers`."""

    @abstractmethod
    async def mention(self, user: str, text: str) -> Sent:
        """Mention the bot in `room`."""

    @abstractmethod
    async def click(self, user: str, card: Posted, label: str) -> None:
        """Press one of `card.first_buttons`, even if the card has lost it since."""

    @abstractmethod
    async def redeliver(self) -> None:
        """Deliver the latest message or click once more."""
