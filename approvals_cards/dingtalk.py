"""A card for DingTalk: the variables of a markdown-and-buttons template, or A2UI components."""

import json
import re
from collections.abc import Sequence

from approvals_cards.card import Button, Card, CardTooLarge

Component = dict[str, object]

CARD_LINE_BREAK = "<br>"
LINE_BREAK = "  \n"
VALUE_BYTES = 1_000  # what DingTalk documents for one variable of a template
LARGE_VALUE_BYTES = 10_000
_TITLE_BYTES = 36  # a template may cut its title to one line of a phone
_COLOURS = {"approve": "blue", "grant": "gray", "deny": "red", "choice": "blue"}

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\t": "&#9;", "\r": "&#13;"}
_ESCAPES = str.maketrans(_ENTITIES | {mark: f"\\{mark}" for mark in "\\`*_[]~|#"})
_STARTS_A_BLOCK = re.compile(r"^( ?\d*)((?<=\d)[.)]|(?<!\d)[-+=])")
_LOOSE_SPACE = re.compile(r"(?<= ) |^ (?= )")
_EDGE_SPACE = re.compile(r"^ | $")
_APP_SCHEME = re.compile(r"(dtmd|dingtalk):", re.IGNORECASE)
_LOOKS_LIKE_MARKUP = re.compile(r"```|<[a-z/!?]|\]\(|&#?\w+;|dtmd:|dingtalk:", re.IGNORECASE)


def render(card: Card, most_bytes: int = LARGE_VALUE_BYTES) -> dict[str, str]:
    """No variable has more than `most_bytes`.

    `Card.typed` is left out: it has to be readable even if the template does not render.
    """
    heading = _heading(card)
    fits_a_line = _size(heading) <= _TITLE_BYTES and heading.isprintable()
    title = heading if fits_a_line else ""
    markdown = _markdown(card, "" if title else _text(heading), CARD_LINE_BREAK, most_bytes)
    shown = variables(title, markdown, card.buttons)
    if max(map(_size, shown.values())) > most_bytes:
        raise CardTooLarge(f"the buttons of a DingTalk card hold {most_bytes} bytes")
    return shown


def render_a2ui(card: Card) -> list[Component]:
    heading = escape(_heading(card), LINE_BREAK)
    return components(_markdown(card, heading, LINE_BREAK, LARGE_VALUE_BYTES), card.buttons)


def components(markdown: str, buttons: Sequence[Button] = ()) -> list[Component]:
    """The whole tree of a card that needs no template. Its text is the component `text`."""
    tree: list[Component] = [
        {"id": "root", "component": "Column", "children": ["text", *["buttons"] * bool(buttons)]},
        {"id": "text", "component": "Markdown", "content": markdown},
    ]
    ids = [f"button-{index}" for index in range(len(buttons))]
    if buttons:
        layout = "Column" if any(button.role == "choice" for button in buttons) else "Row"
        tree.append({"id": "buttons", "component": layout, "children": ids})
    for name, button in zip(ids, buttons, strict=True):
        # What a click carries is not documented, so the token is in both of its places.
        action = {"event": {"name": button.token, "context": {"token": button.token}}}
        look = {"variant": "primary"} if button.role == "approve" else {}
        label = f"{name}-label"
        tree.append({"id": name, "component": "Button", "child": label, "action": action, **look})
        tree.append({"id": label, "component": "Text", "text": button.label})
    return tree


def _heading(card: Card) -> str:
    return "".join(f"@{person.name} " for person in card.mentions) + card.title


def _markdown(card: Card, heading: str, line_break: str, most_bytes: int) -> str:
    card = card.compact()
    lines = [*(f"{fact.label}: {fact.value}" for fact in card.facts), *card.notes]
    details = escape("\n".join(lines), line_break)
    body = verbatim(card.body, card.syntax, line_break) if card.body else ""
    link = f"[{_text(card.link.label)}]({card.link.url})" if card.link else ""
    sections = (heading, body, details, link, escape(card.status, line_break))
    markdown = "\n\n".join(filter(None, sections))
    # An open card leaves room to say later who decided what.
    room = most_bytes // 5 if card.buttons else 0
    if _size(markdown) > most_bytes - room:
        raise CardTooLarge(f"a DingTalk card holds {most_bytes} bytes")
    return markdown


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
        "msgButtons": json.dumps(shown, ensure_ascii=False),  # as the card API documents arrays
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
