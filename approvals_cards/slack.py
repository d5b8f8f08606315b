"""A card as Slack blocks. Rich text holds characters literally: nothing in it can become a ping."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from typing import TypedDict

from approvals_cards.card import Button, Card, CardTooLarge
from approvals_cards.invisible import make_visible

_LONGEST_TEXT = 3900  # characters in a new message, but bytes in an edit
_LARGEST_BLOCKS = 12_000  # bytes of JSON; Slack refuses from about 13,000 and does not document it
_LONGEST_LABEL = 75
_LONGEST_LEGIBLE_LABEL = 30  # clients cut off longer ones
_ROOM_FOR_DECISION = 500  # an open card leaves this free, to say later who decided what
_BUTTON_STYLES = {"approve": "primary", "deny": "danger"}
_SURROGATE = re.compile("[\ud800-\udfff]")

Element = dict[str, object]


class Content(TypedDict):
    """A card as the fields of a Slack message."""

    text: str  # all of it once more, for notifications, screen readers and search
    blocks: list[Element]


def render(card: Card) -> Content:
    card = card.compact()
    # A label that would be cut off is given in full above, under the number on its button.
    numbered = any(len(button.label) > _LONGEST_LEGIBLE_LABEL for button in card.buttons)
    labels = [f"{n}. {b.label}" if numbered else b.label for n, b in enumerate(card.buttons, 1)]
    notes = "\n".join([*card.notes, *(labels if numbered else ())])

    people = [each for person in card.mentions for each in (mention(person.user_id), run(" "))]
    elements = [section([*people, run(card.title, bold=True)])]
    if body := make_visible(card.body):
        elements.append(preformatted(body))
    if details := list(_details(card, notes)):
        elements.append(section(details))
    if card.link:
        elements.append(section([run(card.link.label, card.link.url)]))
    blocks = [rich_text(elements)]
    if card.buttons:
        buttons = [_button(*pair) for pair in zip(card.buttons, labels, strict=True)]
        blocks.append({"type": "actions", "elements": buttons})
    if card.typed:
        blocks.append(rich_text([section([run(card.typed, italic=True)])]))

    facts = [f"{fact.label}: {fact.value}" for fact in card.facts]
    lines = [
        card.title,
        body,
        *facts,
        notes,
        card.status,
        card.link.url if card.link else "",
        card.typed,
    ]
    pings = "".join(f"{mention_text(person.user_id)} " for person in card.mentions)
    content = Content(text=pings + escape("\n".join(filter(None, lines))), blocks=blocks)
    if not fits(content, editable=True, spare=_ROOM_FOR_DECISION if card.buttons else 0):
        raise CardTooLarge("the card is larger than a Slack message")
    return content


def fits(content: Content, *, editable: bool, spare: int = 0) -> bool:
    text = content["text"]
    blocks = json.dumps(content["blocks"], ensure_ascii=False, separators=(",", ":"))
    return (
        len(text.encode() if editable else text) <= _LONGEST_TEXT - spare
        and len(blocks.encode()) <= _LARGEST_BLOCKS - spare
    )


def escape(text: str) -> str:
    """For every field but rich text. It leaves no `<!channel>` or `<@U1>`."""
    return html.escape(_encodable(text), quote=False)


def run(text: str, link: str | None = None, **styles: bool) -> Element:
    element: Element = {"type": "link", "url": link} if link else {"type": "text"}
    element["text"] = _encodable(text)
    if style := {name: True for name, on in styles.items() if on}:
        element["style"] = style
    return element


def mention(user_id: str) -> Element:
    return {"type": "user", "user_id": user_id}


def mention_text(user_id: str) -> str:
    return f"<@{escape(user_id)}>"


def section(runs: Sequence[Element]) -> Element:
    return {"type": "rich_text_section", "elements": runs}


def preformatted(text: str) -> Element:
    return {"type": "rich_text_preformatted", "elements": [run(text)]}


def rich_text(elements: Sequence[Element]) -> Element:
    return {"type": "rich_text", "elements": elements}


def _details(card: Card, notes: str) -> Iterator[Element]:
    gap = ""
    for fact in card.facts:
        yield run(f"{gap}{fact.label}:", bold=True)
        yield run(f" {fact.value}")
        gap = "\n"
    for text, bold in ((notes, False), (card.status, True)):
        if text:
            yield run(gap * (2 if card.facts else 1) + text, bold=bold)
            gap = "\n"


def _button(button: Button, label: str) -> Element:
    label = label[: _LONGEST_LABEL + 1]
    while len(escape(label).encode("utf-16-le")) > 2 * _LONGEST_LABEL:
        label = label[:-2] + "…"
    element: Element = {
        "type": "button",
        "text": {"type": "plain_text", "text": escape(label), "emoji": False},
        "action_id": button.token,
        "value": button.token,
    }
    if button.role in _BUTTON_STYLES:
        element["style"] = _BUTTON_STYLES[button.role]
    return element


def _encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)
