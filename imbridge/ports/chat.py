"""A chat platform, as the core sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Protocol, TypeVar, runtime_checkable

from approvals_cards import Card
from imbridge.ports.phrase import Phrase
from imbridge.ports.settings import ChatSettings
from imbridge.ports.text import Document


class ChatError(Exception):
    """The base of all that a `Chat` raises. Its message never holds a credential."""


class RetryAfter(ChatError):
    """The platform is throttling. Nothing was sent."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"rate limited for {seconds:g} s")
        self.seconds = seconds


class OutcomeUnknown(ChatError):
    """A cut, a time-out or a server error. Trying again may work, and may repeat a message."""


class ReceiptLost(OutcomeUnknown):
    """The request went out, and no answer came. It is likely to have taken effect."""


class Refused(ChatError):
    """Trying again will not help: the message is gone, the bot was removed, a scope is missing."""


class BadCredentials(Refused):
    """The message names the setting to correct."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where messages go: a room, or a thread or topic in it."""

    room: str  # quotas are counted for each room
    thread: str | None = None  # the id of the thread's first message; a thread is one task
    topic: str | None = None  # a part of a room that acts as a room of its own
    direct: bool = False


@dataclass(frozen=True, slots=True)
class MessageRef:
    """Identifies one message on its platform."""

    place: Place
    id: str  # unique in its room


@dataclass(frozen=True, slots=True)
class Person:
    """Someone on a chat platform."""

    id: str
    name: str = ""  # for display only
    doubt: Phrase | None = None  # why this id gives no authority: anonymous, another company's


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file that came with a message, not yet downloaded."""

    name: str  # as the sender gave it, so not safe as a path
    handle: str  # what `download` needs; is stored, so holds no credential
    media_type: str = ""
    size: int | None = None
    # Marks a voice note, unlike an audio file. Of one that is quoted or forwarded, its author.
    spoken_by: Person | None = field(default=None, compare=False)
    transcript: str = field(default="", compare=False)  # of a voice note, if the platform has one


@dataclass(frozen=True, slots=True)
class Quote:
    """Words that the sender did not write: a forward, a quoted message, an earlier post."""

    author: Person
    text: str
    from_bridge: bool = False
    id: str = field(default="", compare=False)  # its message's; `Chat.history` must give it
    attachments: tuple[Attachment, ...] = ()  # those that `Message.attachments` does not have
    unsupported: str | None = None  # as of a `Message`
    after_gap: bool = False  # messages before this one were left out of a thread


@dataclass(frozen=True, slots=True)
class Message:
    """A person's message. Adapters do not pass on what bots say.

    All that a person can see in it is in `text`, `quotes` or `attachments`, or is named in
    `unsupported`.
    """

    key: str  # the same for every delivery of this message, and for no other
    ref: MessageRef  # `ref.place` is where the answer goes
    sender: Person
    text: str  # as typed, less the bot's mention
    sent_at: float  # Unix time
    addressed: bool = True  # mentions the bot, replies to it, or is a direct message
    replies_to: str | None = None  # a message's id
    quotes: tuple[Quote, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    unsupported: str | None = None  # the kinds of content that could not be read: "sticker, map"
    edited: bool = False  # a later version of the message `ref`, with a `key` of its own
    for_others: bool = False  # mentions or replies to someone else, and does not name the bot
    # Its words are proven, but not its time or what it replies to. So a vote must name its card.
    needs_code: bool = False


@dataclass(frozen=True, slots=True)
class Click:
    """A press of a button on a card."""

    key: str  # the same for every delivery of this click
    sender: Person
    token: str  # a `Button.token`, unless the client forged it
    message_id: str | None = None  # the card's; needed where a post's receipt can be lost
    unattended: bool = False  # nobody pressed it: a script left the card without an answer


@dataclass(frozen=True, slots=True)
class Draft:
    """A message that will be revised, such as progress."""

    document: Document


@dataclass(frozen=True, slots=True)
class Part:
    """One message on the wire. Only the adapter that rendered it reads the payload."""

    payload: str


@dataclass(frozen=True, slots=True)
class File:
    """A file's name and content."""

    name: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Quota:
    """At most `count` posts, edits and uploads in any `seconds`."""

    count: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Abilities:
    """What a platform can do, and its limits."""

    progress_interval: float | None  # least seconds between edits of progress; None: no progress
    upload_limit: int  # bytes
    private_notices: bool  # can show the result of a click to the clicker alone
    group_quotas: tuple[Quota, ...] = ()
    direct_quotas: tuple[Quota, ...] = ()
    total_quotas: tuple[Quota, ...] = ()  # over all rooms
    # Over all rooms. Where one is given, that kind of request counts against no other quota.
    edit_quotas: tuple[Quota, ...] = ()
    activity_quotas: tuple[Quota, ...] = ()  # for the platform's own status, and for streams
    stream_interval: float | None = None  # seconds between pieces of an answer; None: no stream
    drops_repeats: bool = False  # a second post with the same key makes no copy
    any_length: bool = False  # no answer is too long for a message
    threads: bool = False  # a message of the bot's can be the `Place.thread` of later ones


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `imbridge doctor`."""

    ok: bool
    text: str
    fix: str = ""
    fatal: bool = True  # False makes a failure a warning


class Listener(Protocol):
    """The core's side of a connection."""

    async def accept(self, message: Message) -> None:
        """Store the message. If this raises, do not acknowledge it. Repeats are harmless."""

    async def click(self, click: Click) -> str | None:
        """Act on a click, at once. Returns plain text for the clicker, if `private_notices`."""

    def alive(self) -> None:
        """Report a sign of life. The first one, on connecting, marks the chat as up."""

    def admits(self, user_id: str) -> bool:
        """Whether this person may bring the bot into a room."""

    def recall(self, name: str) -> str | None:
        """Read what `remember` stored, in this run or an earlier one."""

    def remember(self, name: str, value: str) -> None:
        """Store a little state, such as a position in the stream of events."""

    async def settle(self) -> bool:
        """Wait until the work so far is answered or needs a person. True if it needs one.

        This is for input that is a script, not a conversation.
        """

    def nobody_left(self) -> None:
        """Say that input has ended for good, so that cards deny instead of waiting."""


@runtime_checkable
class KeepsAliases(Protocol):
    """What a `Listener` may offer besides."""

    def add_alias(self, room: str, alias: str) -> None:
        """Say that a room has a new id. The adapter keeps to `room`; the owner may write either."""


@runtime_checkable
class KnowsRoles(Protocol):
    """What a `Listener` may offer besides."""

    def has_role(self, user_id: str) -> bool:
        """Whether this is a sender or an approver. Unlike `admits`, no pairing code widens it."""


class Chat(Protocol):
    """The core paces, retries and reconnects. An adapter tries once and raises a `ChatError`."""

    @property
    def abilities(self) -> Abilities: ...

    async def open(self) -> str:
        """Check the credentials and return the bot's name. May be called again after a failure."""

    async def close(self) -> None:
        """Release everything, whether or not `open` worked."""

    async def listen(self, listener: Listener) -> None:
        """Connect and pass on events. Raises when the connection is cut or has gone quiet.

        Routine reconnects that the platform asks for are handled within. Returning means that
        there will never be more input.
        """

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        """Turn a body into messages within the platform's limits, losing nothing. No I/O.

        A card is the first part, or raises `CardTooLarge`; later parts are never revised.
        """

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        """Send once. A caller that retries passes the same `key`. `reply_to` may be gone."""

    async def revise(self, ref: MessageRef, part: Part) -> None:
        """Replace a card or a draft, buttons included. Repeating this is harmless."""

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef: ...

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        """Raises `Refused` rather than read more than `limit` bytes."""

    async def mark_seen(self, ref: MessageRef) -> None:
        """Show that a request was taken, without a message: a reaction, say."""

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        """A thread's latest messages before that id, oldest first. Empty where there is no way.

        Of a longer thread, the first message comes as well.
        """

    async def direct_place(self, user_id: str) -> Place: ...

    async def diagnose(self) -> Sequence[Finding]:
        """After `open`: check scopes, settings and the socket, without consuming any event."""


@runtime_checkable
class DatesPosts(Protocol):
    """What a `Chat` may offer besides."""

    async def posted_at(self, ref: MessageRef) -> float | None:
        """Of a message that was just posted, by the same clock as `Message.sent_at`."""


@runtime_checkable
class ReadsThreads(Protocol):
    """What a `Chat` may offer besides."""

    async def read_thread(
        self, place: Place, limit: int, after: str | None, before: str | None
    ) -> Sequence[Quote]:
        """As `history`, but only what came after that id, and a failure is raised."""


@runtime_checkable
class LinksMessages(Protocol):
    """What a `Chat` may offer besides."""

    def link_to(self, ref: MessageRef) -> str | None:
        """After `open`: the https address of a message in a group, if it has one. No I/O."""


@runtime_checkable
class KeepsFiles(Protocol):
    """What a `Chat` may offer besides."""

    def use_folder(self, folder: Path) -> None:
        """Before `open`: a place for keys, which no agent can read. It may not exist yet.

        `doctor` is given the same folder, also while the bridge runs.
        """


@dataclass(frozen=True, slots=True)
class CardStyle:
    """One way to send cards, which only a person's client can prove to work."""

    name: str
    settings: Mapping[str, str | int]  # the keys of the chat's table that select it
    render: Callable[[Card], Sequence[Part]]  # as `Chat.render` would with those settings


@runtime_checkable
class HasCardStyles(Protocol):
    """What a `Chat` may offer besides."""

    def card_styles(self) -> Sequence[CardStyle]:
        """For `doctor --send-card` to try, best first. `post` and `revise` take their parts."""


S = TypeVar("S", bound=ChatSettings)


@dataclass(frozen=True, slots=True)
class ChatPlugin(Generic[S]):
    """What an `imbridge.chats` entry point names. Loading it should not import the SDK."""

    settings: type[S]  # `init` asks for each required field, by its description
    create: Callable[[S], Chat]  # raises `Problem` if an extra is not installed
    guide: tuple[str, ...] = ()  # how to make the bot, step by step; none: `init` leaves it out
