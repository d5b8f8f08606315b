"""What the core's parts hand to each other, and store."""

from dataclasses import dataclass, field
from typing import Literal

from approvals_cards import make_visible
from imbridge.ports.chat import Attachment, Person, Place, Quote
from imbridge.ports.publishing import Publish

HOST_GRANT = "host:"  # begins a host's grant; no command that can be granted starts like this
PROGRAM_NAME = r"[A-Za-z0-9_.-]{1,40}"

_LONGEST_NAME = 40


@dataclass(frozen=True, slots=True)
class Member:
    """A person on one chat, or a program that posts there. `Access` says what they may do."""

    chat: str
    user_id: str
    name: str = ""
    device: str = field(default="", compare=False)  # if they act through the console
    program: Literal["", "script", "token"] = ""  # then `user_id` is its name

    @classmethod
    def of(cls, chat: str, person: Person) -> "Member":
        return cls(chat, person.id, make_visible(" ".join(person.name.split()))[:_LONGEST_NAME])

    @property
    def id(self) -> str:
        """A program's has no colon, so it is never a person's."""
        return f"{self.program}/{self.user_id}" if self.program else f"{self.chat}:{self.user_id}"

    def __str__(self) -> str:
        """With the id, because anyone can choose any name."""
        if self.program:
            return self.id
        named = self.name not in ("", self.user_id)
        return f"{self.name} ({self.user_id})" if named else self.user_id


@dataclass(frozen=True, slots=True)
class Address:
    """Where a message goes: a chat, a place in it, and a message to reply to."""

    chat: str
    place: Place
    reply_to: str | None = None

    @property
    def room(self) -> str:
        return f"{self.chat}:{self.place.room}"

    @property
    def room_or_topic(self) -> str:
        """As a project's `rooms` would name it."""
        return f"{self.room}/{self.place.topic}" if self.place.topic else self.room


@dataclass(frozen=True, slots=True)
class Task:
    """One agent session and one workspace."""

    id: str
    project: str
    folder: str  # the project's then, or empty on a runner; a project that moves is another project
    agent: str
    model: str | None
    title: str
    creator: str  # "CHAT:ID"
    room: str  # likewise
    parent: str | None = None
    depth: int = 0
    resume: str | None = None
    base: str | None = None  # what `base REF: TEXT` chose, in place of the project's
    effort: str | None = None


RequestKind = Literal["work", "plan", "compact", "shell", "sync", "undo", "diff", "publish"]


@dataclass(frozen=True, slots=True)
class Request:
    """One turn's worth of work."""

    id: str
    task: str
    member: Member
    address: Address
    text: str
    kind: RequestKind = "work"
    origin: Literal["person", "schedule", "agent", "check", "api"] = "person"
    quotes: tuple[Quote, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    quiet: bool = False  # it shows no progress, and no answer if there is nothing to report
    publish: Publish | None = None  # what a request of that kind asks for
    unsupported: str | None = None  # what its message had that could not be read

    @property
    def needs_model(self) -> bool:
        return self.kind not in ("shell", "undo", "publish")


@dataclass(frozen=True, slots=True)
class Schedule:
    """A wake-up, or with `cron` a recurring job."""

    id: str
    task: str  # for a recurring job, its latest run
    member: Member
    address: Address
    text: str
    due: float
    cron: str | None = None
    zone: str | None = None
    quiet: bool = False


@dataclass(frozen=True, slots=True)
class Grant:
    """What "Allow for this task" has allowed one person."""

    task: str
    project: str
    holder: Member
    prefix: str
    given_by: Member
    expires_at: float


def shortened(text: str, length: int) -> str:
    """One line for a list or a status. Never for what is being approved."""
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else f"{line[: length - 1]}…"
