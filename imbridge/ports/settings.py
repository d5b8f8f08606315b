"""The settings that every adapter has. An adapter adds its own in a subclass."""

import shlex
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

T = TypeVar("T")


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


Many = Annotated[tuple[T, ...], BeforeValidator(_listed)]
"""A list, or one item without brackets."""
Choice = Annotated[T, BeforeValidator(_folded)]
"""One of some lower-case words, typed in any case."""
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
"""A command, as a list of words or as one line."""
Id = Annotated[str, StringConstraints(min_length=1)]
Language = Literal["en", "zh"]


class Section(BaseModel):
    """A table of the configuration. Unknown keys are errors, and errors never quote secrets."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


class ChatSettings(Section):
    """`[chats.NAME]`. Credentials are `SecretStr` fields, which the core masks everywhere."""

    senders: Many[Id] = ()
    approvers: Many[Id] = ()
    api_url: str = ""
    language: Choice[Language] = "en"
    approvals_room: Id | None = None  # cards go to this room instead of the task's
    approvals_user: Id | None = None  # or to this approver, in a direct message
    adapter: Choice[str] | None = None  # the entry point; by default the table's name
    follow_threads: bool = False  # a task's people need no mention in its thread
    recent_messages: int = Field(default=0, ge=0, le=50)  # of a group's talk, quoted to the agent
    admit_from_chat: bool = False  # an approver can make a colleague a sender

    def room_and_topic(self, written: str) -> tuple[str, str | None]:
        """A platform with topics overrides this. Elsewhere an id may hold any character."""
        return written, None


class AgentSettings(Section):
    """`[agents.NAME]`."""

    adapter: Choice[str] | None = None  # the entry point; by default the table's name
    command: Words = ()
    env: dict[str, str] = Field(default_factory=dict)
    model: str | None = None
    models: Many[str] = ()  # what `model NAME` may choose in chat
    allow_ungated: bool = False  # run it in the sandbox although the gate misses some calls
