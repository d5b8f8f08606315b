"""What a `Chat` may offer besides. The core uses each where an adapter has its methods."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Protocol, runtime_checkable

from imbridge.ports.chat import MessageRef, Part, Place


@runtime_checkable
class FindsPosts(Protocol):
    """With this, a lost receipt causes no second copy."""

    async def find_post(self, place: Place, *, key: str, since: float) -> MessageRef | None:
        """The post or upload with this key, or None if it did not arrive.

        It was first tried after `since`, by this machine's clock, perhaps in an earlier run.
        Raises `Refused` if there is no way to tell.
        """


@dataclass(frozen=True, slots=True)
class Activity:
    """How a task's turn stands. Its texts are translated and masked."""

    task: str
    state: Literal["working", "waiting", "ended"]
    line: str = ""  # plain text that follows the bot's name: "is running: npm test"
    draft: Part | None = None  # the whole progress message


class Shown(IntEnum):
    """How much of an `Activity` people see. Each includes those before it."""

    NOTHING = 0
    STATE = 1
    LINE = 2
    DRAFT = 3


@runtime_checkable
class ShowsActivity(Protocol):
    """The platform's own status. What it cannot show goes into a progress message.

    Pass on a press of its Stop button as the message `/stop` from the person who pressed it.
    """

    async def show_activity(self, place: Place, activity: Activity) -> Shown:
        """Is called on each change, and every 20 seconds while the turn is working."""


@runtime_checkable
class StreamsText(Protocol):
    """A draft that grows at its end. It is used if `Abilities.stream_interval` is set."""

    async def start_stream(self, place: Place, text: str, *, user_id: str) -> MessageRef:
        """`text` is Markdown, for this person. `revise` ends the stream, and replaces its text."""

    async def extend_stream(self, ref: MessageRef, text: str) -> None:
        """A piece can end anywhere, and no mention may form where two of them meet."""


@runtime_checkable
class HasCommandMenu(Protocol):
    """The platform offers commands as people type."""

    async def set_command_menu(self, commands: Mapping[str, str]) -> None:
        """Descriptions by name, without the slash. Is called after `open`."""
