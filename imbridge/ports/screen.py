"""Looking at a screen and using it: a task's private display, or the owner's real one."""

from dataclasses import dataclass
from typing import Literal

from imbridge.ports.chat import File

Verb = Literal["look", "click", "double-click", "right-click", "move", "scroll", "type", "key"]


@dataclass(frozen=True, slots=True)
class ScreenStep:
    """A look at a screen, or one input."""

    verb: Verb
    x: int = 0  # in the pixels of the screen's picture
    y: int = 0
    text: str = ""  # what to type, the keys to press, or the direction to scroll in
    count: int = 1  # of the wheel's notches


@dataclass(frozen=True, slots=True)
class ScreenPreview:
    """What the card for a step on the real screen shows."""

    shown: str
    marked: File | None = None  # for an input: the last approved picture, with the spot marked
    picture_id: str = ""  # of that picture
    takes_input: bool = False  # so a picture may later be shown on the card of an input
