"""A card: a question to people, with buttons while it is open."""

from dataclasses import dataclass, replace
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
class Mention:
    """A person to notify."""

    user_id: str
    name: str  # for display only


@dataclass(frozen=True, slots=True)
class Link:
    """A web address that the bridge made, never one from an agent."""

    label: str
    url: str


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
    mentions: tuple[Mention, ...] = ()  # those who can decide; the card's only pings
    link: Link | None = None  # to the conversation that it is about
    footer: str = ""  # the gist of `facts` and `typed` in one line
    no_buttons: str = ""  # in place of `typed`, in a room where buttons cannot work

    def compact(self) -> "Card":
        """For a small screen: with the footer, if there is one, in place of what it sums up."""
        if not self.footer:
            return self
        return replace(self, facts=(), notes=(*self.notes, self.footer), typed="", footer="")
