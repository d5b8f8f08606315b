"""A card as a Matrix message. Matrix has no buttons, so each one becomes a reaction."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from html import escape
from urllib.parse import quote

from approvals_cards.card import Button, Card, CardTooLarge, Link
from approvals_cards.invisible import make_visible

Content = dict[str, object]

BUTTONS = "imbridge.buttons"
"""The field of a card's event that maps reactions to tokens, so that no restart loses them."""

_LARGEST_CONTENT = 30_000  # bytes; an event holds 65,536, and an edit has its text twice
_ROOM_FOR_DECISION = 2_000  # an open card leaves this free, to say later who decided what
_REACTIONS = {"approve": "✅", "grant": "🔁", "deny": "❌"}
_AS_EMOJI = "\ufe0f"  # clients add or drop it as they like
_NUMBERS = (*(f"{digit}{_AS_EMOJI}\u20e3" for digit in range(1, 10)), "🔟")
_EVERYONE = re.compile("@(?=room)", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


def render(card: Card) -> Content:
    card = card.compact()
    reactions = _reactions(card.buttons)
    command = make_visible(card.body)
    details = "\n".join([*(f"{fact.label}: {fact.value}" for fact in card.facts), *card.notes])
    listed = card.facts or any(button.role == "choice" for button in card.buttons)
    legend = "\n".join(f"{key} {button.label}" for key, button in reactions.items())
    row = legend if listed else legend.replace("\n", " · ")
    names = "".join(f"{person.name} " for person in card.mentions)
    pills = "".join(f"{pill(person.name, person.user_id)} " for person in card.mentions)
    link = card.link or Link("", "")
    sections = (
        (names + card.title, f"<p>{pills}<strong>{text_html(card.title)}</strong></p>"),
        (command, code_html(command, card.syntax)),
        (details, f"<p>{text_html(details)}</p>"),
        (card.status, f"<p><strong>{text_html(card.status)}</strong></p>"),
        (link.url, f'<p><a href="{escape(link.url)}">{text_html(link.label)}</a></p>'),
        (legend, f"<p>{text_html(row)}</p>"),
        (card.typed, f"<p><em>{text_html(card.typed)}</em></p>"),
    )
    content = message(
        ("\n\n" if card.facts else "\n").join(plain for plain, _ in sections if plain),
        "".join(html for plain, html in sections if plain),
        mentions=[person.user_id for person in card.mentions],
    )
    content[BUTTONS] = {key: button.token for key, button in reactions.items()}
    if not fits(content, spare=_ROOM_FOR_DECISION if card.buttons else 0):
        raise CardTooLarge("the card is larger than a Matrix message")
    return content


def render_typed(card: Card) -> Content:
    """For an encrypted room, where reactions do not count. One is still traced to its card."""
    choices = [f"• {button.label}" for button in card.buttons if button.role == "choice"]
    short = card.compact()
    typed = card.no_buttons or card.typed
    content = render(replace(short, notes=(*short.notes, *choices), buttons=(), typed=typed))
    content[BUTTONS] = {key: button.token for key, button in _reactions(card.buttons).items()}
    return content


def token_for(buttons: Mapping[str, str], reaction: str) -> str | None:
    tokens = {key.replace(_AS_EMOJI, ""): token for key, token in buttons.items()}
    return tokens.get(reaction.replace(_AS_EMOJI, ""))


def message(plain: str, html: str, kind: str = "m.text", mentions: Sequence[str] = ()) -> Content:
    return {
        "msgtype": kind,
        "body": defused(plain),
        "format": "org.matrix.custom.html",
        "formatted_body": _SURROGATE.sub("\ufffd", html),
        # Without this field, every name in the body would ping its owner.
        "m.mentions": {"user_ids": [*mentions]} if mentions else {},
    }


def pill(name: str, user_id: str) -> str:
    """What clients draw as a mention."""
    return f'<a href="https://matrix.to/#/{quote(user_id, safe="@:")}">{text_html(name)}</a>'


def fits(content: Content, spare: int = 0) -> bool:
    """Whether a homeserver takes it, as a new message or as an edit."""
    return len(json.dumps(content, ensure_ascii=False).encode()) <= _LARGEST_CONTENT - spare


def defused(text: str) -> str:
    """Servers and clients from before `m.mentions` ping everyone for `@room`."""
    return _EVERYONE.sub("@\u2060", _SURROGATE.sub("\ufffd", text))


def text_html(text: str) -> str:
    return escape(defused(text), quote=False).replace("\n", "<br>")


def code_html(text: str, syntax: str) -> str:
    language = f' class="language-{escape(syntax)}"' if syntax else ""
    return f"<pre><code{language}>{escape(text, quote=False)}</code></pre>"


def _reactions(buttons: Sequence[Button]) -> dict[str, Button]:
    """Choices are numbered, and so is a second button of any other role."""
    numbers = iter(_NUMBERS)
    reactions: dict[str, Button] = {}
    for button in buttons:
        key = _REACTIONS.get(button.role)
        reactions[key if key and key not in reactions else next(numbers)] = button
    return reactions
