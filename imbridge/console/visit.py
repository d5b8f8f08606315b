"""What a screen is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from imbridge.common.values import Member
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, Problem
from imbridge.ports.settings import Language
from imbridge.store.devices import Device

_MOST_DIGITS = 9


@dataclass(frozen=True, slots=True)
class Visit:
    """One request from a device that is signed in."""

    device: Device
    language: Language
    values: Mapping[str, str]  # from the path, and from the query or the form
    files: tuple[File, ...] = ()

    @property
    def member(self) -> Member:
        return replace(self.device.member, device=self.device.id)

    def text(self, name: str) -> str:
        """Browsers send a text area's line ends as CRLF."""
        return self.values.get(name, "").replace("\r\n", "\n").strip()

    def number(self, name: str) -> int:
        """0 for anything but a count."""
        text = self.text(name)
        return int(text) if text.isdecimal() and len(text) <= _MOST_DIGITS else 0


@dataclass(frozen=True, slots=True)
class Page:
    """A screen to show. It is rendered in a thread, so its values must not reach the store."""

    template: str
    title: Phrase | str
    values: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Done:
    """The result of an action."""

    notice: Phrase
    go_to: str = ""  # a screen's path


class Refusal(Problem):
    """A `Problem` with a status of its own."""

    def __init__(self, status: HTTPStatus, reason: Phrase) -> None:
        super().__init__(reason)
        self.status = status


Screen = Callable[[Visit], Awaitable[Page]]
Action = Callable[[Visit], Awaitable[Done]]
