"""A card as the variables of DingTalk's markdown-and-buttons template."""

import json
import re
from collections.abc import Sequence

from approvals_cards.card import Button, Card, CardTooLarge

CARD_LINE_BREAK = "<br>"
_REQUEST_BYTES = 8_000
_STATUS_BYTES = 4_000  # kept apart, so that a card that could be posted can also be closed
_TITLE_BYTES = 36  # a template may cut its title to one line of a phone
_COLOURS = {"approve": "blue", "grant": "gray", "deny": "red", "choice": "blue"}

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\t": "&#9;", "\r": "&#13;"}
_ESCAPES = str.maketrans(_ENTITIES | {mark: f"\\{mark}" for mark in "\\`*_[]~|#"})
_STARTS_A_BLOCK = re.compile(r"^( ?\d*)((?<=\d)[.)]|(?<!\d)[-+=])")
_LOOSE_SPACE = re.compile(r"(?<= ) |^ (?= )")
_EDGE_SPACE = re.compile(r"^ | $")
_APP_SCHEME = re.compile(r"(dtmd|dingtalk):", re.IGNORECASE)
_LOOKS_LIKE_MARKUP = re.compile(r"```|<[a-z/!?]|\]\(|&#?\w+;|dtmd:|dingtalk:", re.IGNORECASE)


def render(card: Card) -> dict[str, str]:
    """`Card.typed` is left out: it has to be readable even if the template does not render."""
    facts = CARD_LINE_BREAK.join(_text(f"{fact.label}: {fact.value}") for fact in card.facts)
    body = verbatim(card.body, card.syntax, CARD_LINE_BREAK) if card.body else ""
    title = card.title if _size(card.title) <= _TITLE_BYTES and card.title.isprintable() else ""
    request = ["" if title else _text(card.title), body, facts, *map(_text, card.notes)]
    status = _text(card.status)
    labels = [button.label for button in card.buttons]
    if _size(title, *request, *labels) > _REQUEST_BYTES or _size(status) > _STATUS_BYTES:
        raise CardTooLarge(f"a DingTalk card holds {_REQUEST_BYTES} bytes")
    return variables(title, "\n\n".join(filter(None, [*request, status])), card.buttons)


def variables(title: str, markdown: str, buttons: Sequence[Button] = ()) -> dict[str, str]:
    """Every variable, always: an update leaves those that it omits as they were."""
    shown = [
        {"text": button.label, "color": _COLOURS[button.role], "id": button.token, "request": True}
        for button in buttons
    ]
    return {
        "title": title,
        "markdown": markdown,
        "tips": "",
        "sys_full_json_obj": json.dumps({"msgButtons": shown}, ensure_ascii=False),
    }


def escape(text: str, line_break: str) -> str:
    """Markdown that reads as exactly this text."""
    return line_break.join(map(_escape_line, text.split("\n")))


def is_inert(code: str) -> bool:
    """Whether this is safe as code even on the clients that act on markup inside code."""
    return not _LOOKS_LIKE_MARKUP.search(code)


def verbatim(code: str, syntax: str, line_break: str) -> str:
    """A code block or, where a client might hide or act on a part of it, escaped text."""
    if is_inert(code):
        return f"```{syntax}\n{code}\n```"
    return line_break.join(_EDGE_SPACE.sub("&nbsp;", escape(line, "")) for line in code.split("\n"))


def _escape_line(line: str) -> str:
    line = _STARTS_A_BLOCK.sub(r"\1\\\2", line.translate(_ESCAPES))
    return _APP_SCHEME.sub(r"\1&#58;", _LOOSE_SPACE.sub("&nbsp;", line))


def _text(text: str) -> str:
    return escape(text, CARD_LINE_BREAK)


def _size(*texts: str) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts)
