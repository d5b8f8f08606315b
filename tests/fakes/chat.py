"""What every platform's stand-in offers to tests: people who act, and what they see."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

DEADLINE = 60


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


class FakeChat(ABC):
    """Use as `async with`. Serves on a free loopback port and enforces the platform's limits."""

    name: str  # of the adapter
    room: str  # the group in which people speak unless told otherwise
    other_room: str
    sender: str
    approver: str
    second_approver: str
    stranger: str

    def __init__(self):
        self.posted: list[Posted] = []
        self.notices: list[tuple[str, str]] = []  # (user, text) shown to one clicker alone
        self.seen: list[str] = []  # ids of the messages that the bot marked as taken
        self.violations: list[str] = []  # requests that broke a limit of size, format or rate
        self.connections = 0  # how often the bot has connected or begun to poll
        self._change = asyncio.Event()

    def changed(self):
        """Subclasses call this after every change to the above."""
        self._change.set()
        self._change = asyncio.Event()

    async def until(self, condition, deadline=DEADLINE):
        """Wait until `condition()` is true, and return what it gave."""
        try:
            async with asyncio.timeout(deadline):
                while not (result := condition()):
                    await self._change.wait()
        except TimeoutError:
            shown = "\n".join(f"  {m.text[:600]!r} {list(m.buttons)}" for m in self.posted[-15:])
            raise AssertionError(f"{self.name}: waited in vain. The chat has:\n{shown}") from None
        return result

    async def message(self, text, deadline=DEADLINE):
        """Wait for a message of the bot's that holds `text`."""
        return await self.until(
            lambda: next((m for m in self.posted if text in m.text), None), deadline
        )

    @abstractmethod
    async def __aenter__(self): ...

    @abstractmethod
    async def __aexit__(self, *error): ...

    @abstractmethod
    def settings(self) -> dict:
        """The `[chats.NAME]` table: address, credentials, the sender and both approvers."""

    @abstractmethod
    def user(self, number: int) -> str:
        """The id of one more person, for tests that need a crowd."""

    @abstractmethod
    async def mention(self, user, text, *, room=None, follows=None, file=None, age=0) -> Sent:
        """Mention the bot in a group.

        `follows` is a `Sent` or `Posted` to continue: in its thread on Slack, elsewhere as a reply.
        `file` is (name, bytes). `age` is how many seconds ago the message was written.
        """

    @abstractmethod
    async def direct(self, user, text, *, file=None) -> Sent: ...

    @abstractmethod
    async def click(self, user, card: Posted, label: str) -> None:
        """Press one of `card.first_buttons`, even if the card has lost it since."""

    @abstractmethod
    async def redeliver(self) -> None:
        """Deliver the latest message or click once more."""

    @abstractmethod
    def fail(self, fault: str, times: int = 1) -> None:
        """Spoil the next posts, edits or uploads.

        "throttle": the platform's 429, for a second. "error": a 502. "refuse": the bot is not in
        the room. "drop": the request takes effect, but its connection is cut before the reply.
        """

    @abstractmethod
    async def cut(self) -> None:
        """Break the connection over which events arrive."""
