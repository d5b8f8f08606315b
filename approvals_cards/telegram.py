"""A card as a Telegram message. Text and formatting travel apart, so nothing needs escaping."""

import re
from collections.abc import Iterator, Sequence
from typing import NotRequired, TypedDict

from approvals_cards.card import Button, Card, CardTooLarge
from approvals_cards.invisible import make_visible

_LONGEST_TEXT = 4096  # UTF-16 units
_MOST_ENTITIES = 100  # Telegram ignores the rest, and with them what keeps a name from pinging
_ROOM_FOR_DECISION = 400  # an open card leaves this free, to say later who decided what
_ENTITIES_FOR_DECISION = 10
_LONGEST_LEGIBLE_LABEL = 32  # phones cut off longer ones
_WORD_JOINER = "\u2060"

# What Telegram makes a ping or a tappable action wherever it stands outside code. A web address
# is matched first only to pass over it: there, /@name is part of the link.
_LIVE = re.compile(
    r"(?<![^\s(])https?://(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}/[a-z0-9_/@.~%?=&#+-]*"
    r"|(?P<live>(?<![a-z0-9_])@[a-z0-9_]{2,}(?:://[!-~]*)?"
    r"|(?<![a-z0-9_/<>])/[a-z0-9_]++(?:@[a-z0-9_]+)?(?![/<>])(?:://[!-~]*)?"
    r"|(?:tg|ton|tonsite)://[!-~]*)",
    re.IGNORECASE | re.ASCII,
)
_SURROGATE = re.compile("[\ud800-\udfff]")


class User(TypedDict):
    """Whom a mention is for."""

    id: int
    is_bot: bool
    first_name: str


class Entity(TypedDict):
    """The formatting of one range of a message's text."""

    type: str
    offset: int
    length: int
    url: NotRequired[str]
    language: NotRequired[str]
    user: NotRequired[User]


class Key(TypedDict):
    """One button of an inline keyboard."""

    text: str
    callback_data: str


class Content(TypedDict):
    """A card as the fields of a Telegram message."""

    text: str
    entities: list[Entity]
    keyboard: list[list[Key]]


class Text:
    """Builds a message piece by piece."""

    def __init__(self) -> None:
        self._text = ""
        self._entities: list[Entity] = []
        self._inert: list[tuple[int, int]] = []  # code and links, by character
        self.end = 0

    def add(self, text: str, *styles: str, link: str | None = None) -> None:
        text = _SURROGATE.sub("\ufffd", _disarmed(text) if link else text)
        if text and (link or "code" in styles or "pre" in styles):
            self._inert.append((len(self._text), len(self._text) + len(text)))
        start = self.end
        self._text += text
        self.end += units(text)
        for style in styles:
            self.mark(start, style)
        if link and self.end > start:
            self._entities.append(
                Entity(type="text_link", offset=start, length=self.end - start, url=link)
            )

    def add_code(self, text: str, syntax: str) -> None:
        self.add(text, "pre")
        if text and syntax:
            self._entities[-1]["language"] = syntax

    def add_mention(self, name: str, user_id: str) -> None:
        """By id, since not everyone has a username. The name itself must call nobody else."""
        self.add(_disarmed(name.removeprefix("@")) or user_id, "text_mention")
        if user_id.isdecimal():
            self._entities[-1]["user"] = User(id=int(user_id), is_bot=False, first_name=user_id)
        else:
            self._entities.pop()

    def mark(self, start: int, style: str) -> None:
        """Style everything from `start` to the present end."""
        if self.end > start:
            self._entities.append(Entity(type=style, offset=start, length=self.end - start))

    def content(self) -> Content:
        entities = [*self._entities, *_code_entities(self._text, self._inert)]
        entities.sort(key=lambda entity: (entity["offset"], -entity["length"]))
        return Content(text=self._text, entities=entities, keyboard=[])


def render(card: Card) -> Content:
    card, text = card.compact(), Text()
    for index, person in enumerate(card.mentions, 1):
        text.add_mention(person.name, person.user_id)
        text.add(", " if index < len(card.mentions) else ": ")
    text.add(card.title, "bold")
    if card.body:
        text.add("\n")
        text.add_code(make_visible(card.body), {"sh": "bash"}.get(card.syntax, card.syntax))
    for fact in card.facts:
        text.add("\n")
        text.add(f"{fact.label}:", "bold")
        text.add(f" {fact.value}")
    cut_off = [f"• {b.label}" for b in card.buttons if len(b.label) > _LONGEST_LEGIBLE_LABEL]
    for lines, styles in (
        ([*card.notes, *cut_off], ()),
        ([card.status], ("bold",)),
        ([card.typed], ("italic",)),
    ):
        if any(lines):
            text.add("\n\n" if card.facts else "\n")
            text.add("\n".join(lines), *styles)
    if card.link:
        text.add("\n")
        text.add(card.link.label, link=card.link.url)
    content = text.content()
    if not fits(content, undecided=bool(card.buttons)):
        raise CardTooLarge("the card is larger than a Telegram message")
    content["keyboard"] = _keyboard(card.buttons)
    return content


def fits(content: Content, *, undecided: bool = False) -> bool:
    """Whether Telegram takes it, formatted or not, as a new message or as an edit."""
    return len(content["entities"]) <= _MOST_ENTITIES - (
        _ENTITIES_FOR_DECISION if undecided else 0
    ) and units(unformatted(content)) <= _LONGEST_TEXT - (_ROOM_FOR_DECISION if undecided else 0)


def unformatted(content: Content) -> str:
    """The text to send if Telegram rejects the entities: links spelled out, and still no pings."""
    encoded = content["text"].encode("utf-16-le")
    for entity in reversed(content["entities"]):
        start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
        if "url" in entity and entity["url"].encode("utf-16-le") != encoded[start:end]:
            encoded = encoded[:end] + f" ({entity['url']})".encode("utf-16-le") + encoded[end:]
    return _disarmed(encoded.decode("utf-16-le"))


def units(text: str) -> int:
    """The length as Telegram counts it."""
    return len(text.encode("utf-16-le")) // 2


def _disarmed(text: str) -> str:
    """For where code formatting is not to be had."""

    def disarm(found: re.Match[str]) -> str:
        if not found["live"]:
            return found[0]
        return found[0].replace("@", f"@{_WORD_JOINER}").replace("/", f"/{_WORD_JOINER}")

    return _LIVE.sub(disarm, text) if "@" in text or "/" in text else text


def _code_entities(text: str, inert: Sequence[tuple[int, int]]) -> Iterator[Entity]:
    """Set names and commands as code, in which they read the same and do nothing."""
    position = offset = start = 0
    for end, next_start in [*inert, (len(text), 0)]:
        for found in _LIVE.finditer(text, start, end):
            if found["live"]:
                offset += units(text[position : found.start()])
                position = found.start()
                yield Entity(type="code", offset=offset, length=len(found["live"]))
        start = next_start


def _keyboard(buttons: Sequence[Button]) -> list[list[Key]]:
    """Approve and Deny share the first row; longer labels get a row each."""
    rows = [[button for button in buttons if button.role in ("approve", "deny")]]
    rows += [[button] for button in buttons if button.role not in ("approve", "deny")]
    return [[Key(text=b.label, callback_data=b.token) for b in row] for row in rows if row]
