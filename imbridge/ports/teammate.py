"""What an agent can ask of the chat during a turn. None of it can approve anything."""

from dataclasses import dataclass
from typing import Literal

from imbridge.ports.chat import File
from imbridge.ports.publishing import Publish
from imbridge.ports.screen import ScreenStep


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


@dataclass(frozen=True, slots=True)
class PostPicture:
    """A request to post a picture of a page or of the private display, which the gate allowed."""

    picture: File
    kind: Literal["picture"] = "picture"


@dataclass(frozen=True, slots=True)
class UseRealScreen:
    """A request for a picture of the owner's own screen, or for one input there."""

    step: ScreenStep
    post: bool = False  # the picture goes to the chat, and not to the agent
    kind: Literal["real-screen"] = "real-screen"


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
    | PostPicture
    | UseRealScreen
)
