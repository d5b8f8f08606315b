"""What an agent can ask of the chat during a turn. None of it can approve anything."""

from dataclasses import dataclass
from typing import Literal

from imbridge.ports.publishing import Publish


@dataclass(frozen=True, slots=True)
class PostUpdate:
    """A request to post a message while the turn goes on."""

    text: str
    kind: Literal["post"] = "post"


@dataclass(frozen=True, slots=True)
class SendFile:
    """A request to send a file from the workspace."""

    path: str  # absolute
    kind: Literal["send-file"] = "send-file"


@dataclass(frozen=True, slots=True)
class ReadThread:
    """A request for the thread's latest messages."""

    kind: Literal["thread"] = "thread"


@dataclass(frozen=True, slots=True)
class AskPerson:
    """A request to ask people a question."""

    text: str
    options: tuple[str, ...] = ()
    kind: Literal["ask"] = "ask"


@dataclass(frozen=True, slots=True)
class StartSubtask:
    """A request to start another task."""

    text: str
    agent: str | None = None
    kind: Literal["subtask"] = "subtask"
    project: str | None = None  # by default that of the task that asks


@dataclass(frozen=True, slots=True)
class WakeUp:
    """A request for another turn after a delay."""

    seconds: float
    text: str
    kind: Literal["wake"] = "wake"
    quiet: bool = False  # the turn posts nothing unless it has something to report


@dataclass(frozen=True, slots=True)
class Recur:
    """A request for turns on a schedule."""

    cron: str
    zone: str
    text: str
    kind: Literal["schedule"] = "schedule"
    quiet: bool = False  # as for `WakeUp`


@dataclass(frozen=True, slots=True)
class CallTool:
    """A request to call a function of the program that hosts the bridge."""

    name: str
    arguments: str  # a JSON object
    kind: Literal["tool"] = "tool"


Act = (
    PostUpdate
    | SendFile
    | ReadThread
    | AskPerson
    | StartSubtask
    | WakeUp
    | Recur
    | Publish
    | CallTool
)
