"""A card as a Discord message. It is not an embed, since a reader can switch those off."""

import re
from collections.abc import Sequence
from typing import TypedDict

from approvals_cards.card import Button, Card, CardTooLarge
from approvals_cards.invisible import make_visible
from approvals_cards.labels import short_labels

_LONGEST_TEXT = 2000  # Discord says characters; UTF-16 units are never fewer
_ROOM_FOR_DECISION = 400  # an open card leaves this free, to say later who decided what
_BUTTONS_IN_A_ROW = 5
_ROW, _BUTTON = 1, 2
_STYLES = {"choice": 1, "grant": 2, "approve": 3, "deny": 4}

_MARKUP = re.compile(r"[\\*_~`|<\[]|:(?=//|[\w+-]{1,64}:)")  # a colon starts an emoji
_STARTS_A_BLOCK = re.compile(r"^( *\d*)((?<=\d)\.|(?<!\d)[-#>])", re.MULTILINE)
_LANGUAGE = re.compile(r"[\w+-]{1,20}", re.ASCII)

Component = dict[str, object]


class Content(TypedDict):
    """The fields of a Discord message."""

    content: str
    components: list[Component]
    allowed_mentions: dict[str, list[str]]


def render(card: Card) -> Content:
    card = card.compact()
    labels, legend = short_labels(card.buttons)
    people = [person.user_id for person in card.mentions]
    details = [*(f"{fact.label}: {fact.value}" for fact in card.facts), *card.notes, *legend]
    lines = (
        " ".join([*map(mention, people), _bold(card.title)]),
        verbatim(make_visible(card.body), card.syntax) if card.body else "",
        escape("\n".join(details)),
        _bold(card.status),
        f"[{escape(card.link.label)}](<{card.link.url}>)" if card.link else "",
        escape(card.typed),
    )
    text = "\n".join(filter(None, lines))
    if not fits(text, spare=_ROOM_FOR_DECISION if card.buttons else 0):
        raise CardTooLarge("the card is larger than a Discord message")
    return message(text, people, _rows(card.buttons, labels))


def message(text: str, people: Sequence[str] = (), rows: Sequence[Component] = ()) -> Content:
    """Always with every field: an edit keeps the old buttons, and pings all, unless told not to."""
    allowed = {"parse": [], "users": [*dict.fromkeys(people)]}
    return Content(content=text, components=[*rows], allowed_mentions=allowed)


def fits(text: str, spare: int = 0) -> bool:
    return len(text.encode("utf-16-le", errors="replace")) <= 2 * (_LONGEST_TEXT - spare)


def escape(text: str) -> str:
    """Markdown that reads as exactly this text."""
    return _STARTS_A_BLOCK.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def verbatim(code: str, syntax: str) -> str:
    """No fence can hold three backticks, so such code is escaped text."""
    if "```" in code:
        return escape(code)
    return f"```{syntax if _LANGUAGE.fullmatch(syntax) else ''}\n{code}\n```"


def mention(user_id: str) -> str:
    return f"<@{user_id}>"


def _bold(text: str) -> str:
    return f"**{escape(text)}**" if text else ""


def _rows(buttons: Sequence[Button], labels: Sequence[str]) -> list[Component]:
    shown = [
        {"type": _BUTTON, "style": _STYLES[button.role], "label": label, "custom_id": button.token}
        for button, label in zip(buttons, labels, strict=True)
    ]
    return [
        {"type": _ROW, "components": shown[start : start + _BUTTONS_IN_A_ROW]}
        for start in range(0, len(shown), _BUTTONS_IN_A_ROW)
    ]
