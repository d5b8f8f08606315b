"""A card: a question to people, with buttons while it is open."""

from dataclasses import dataclass
from typing import Literal


class CardTooLarge(ValueError):
    """The platform cannot show this card whole. A renderer never shortens one."""


@dataclass(frozen=True, slots=True)
class Fact:
    """One labelled value on a card."""

    label: str
    value: str


@dataclass(frozen=True, slots=True)
class Button:
    """One choice on a card, with the token that a click sends back."""

    label: str
    token: str  # at most 48 ASCII characters; comes back in the click
    role: Literal["approve", "grant", "deny", "choice"]


@dataclass(frozen=True, slots=True)
class Card:
    """Every string is plain text in the room's language. None of it may become markup or a ping."""

    title: str
    body: str = ""  # shown verbatim, in a fixed-width font
    syntax: str = ""  # of the body: "sh", "diff", "json" or none
    facts: tuple[Fact, ...] = ()
    notes: tuple[str, ...] = ()
    status: str = ""  # the count so far, or who decided what
    buttons: tuple[Button, ...] = ()  # at most ten
    typed: str = ""  # how to answer without the buttons
