"""What an agent can ask of the chat during a turn. None of it can approve anything."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class PostUpdate:
    text: str
    kind: Literal["post"] = "post"


@dataclass(frozen=True, slots=True)
class SendFile:
    path: str  # absolute
    kind: Literal["send-file"] = "send-file"


@dataclass(frozen=True, slots=True)
class ReadThread:
    kind: Literal["thread"] = "thread"


@dataclass(frozen=True, slots=True)
class AskPerson:
    text: str
    options: tuple[str, ...] = ()
    kind: Literal["ask"] = "ask"


@dataclass(frozen=True, slots=True)
class StartSubtask:
    text: str
    agent: str | None = None
    kind: Literal["subtask"] = "subtask"


@dataclass(frozen=True, slots=True)
class WakeUp:
    seconds: float
    text: str
    kind: Literal["wake"] = "wake"


@dataclass(frozen=True, slots=True)
class Recur:
    cron: str
    zone: str
    text: str
    kind: Literal["schedule"] = "schedule"


Act = PostUpdate | SendFile | ReadThread | AskPerson | StartSubtask | WakeUp | Recur
