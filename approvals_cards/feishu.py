"""A card for Feishu and Lark, in schema 2.0."""

import json
import re
from collections.abc import Sequence

from approvals_cards.card import Button, Card, CardTooLarge
from approvals_cards.invisible import make_visible
from approvals_cards.labels import short_labels

Element = dict[str, object]

_LARGEST_CARD = 20_000  # bytes; a request holds 30 KB, and styling counts for more than its bytes
_ROOM_FOR_DECISION = 2_000  # an open card leaves this free, to say later who decided what
_LONGEST_SUMMARY = 60
_TYPES = {"approve": "primary", "deny": "danger"}
_LANGUAGES = {"sh": "shell", "py": "python", "js": "javascript", "ts": "typescript"}

_MARKUP = re.compile(r"[&<>*_~`\[\]\\|#\t\r]|:(?=//|\w{1,64}:)")  # a colon starts an emoji
_STARTS_A_BLOCK = re.compile(r"\A( ?\d*)((?<=\d)[.)]|(?<!\d)[-+=])")
_LOOSE_SPACE = re.compile(r"^ (?= )|(?<= ) ", re.MULTILINE)
_LANGUAGE = re.compile(r"\w{1,30}", re.ASCII)
# Feishu does not promise that these stay text inside code.
_LOOKS_LIKE_MARKUP = re.compile(
    r"```|!\[|&#?\w+;"
    r"|</?\s*(at|a|br|hr|font|link|person|raw|text_tag|number_tag|local_datetime)\b",
    re.IGNORECASE,
)


def render(card: Card) -> Element:
    card = card.compact()
    labels, legend = short_labels(card.buttons)
    title = f"**{escape(card.title.strip())}**" if card.title.strip() else ""
    heading = " ".join([*(mention(person.user_id) for person in card.mentions), title])
    details = [*(f"{fact.label}: {fact.value}" for fact in card.facts), *card.notes, *legend]
    elements = (
        markdown(heading),
        markdown(verbatim(make_visible(card.body), card.syntax) if card.body else ""),
        _plain("\n".join(details)),
        _plain(card.status),
        markdown(f"[{escape(card.link.label)}]({card.link.url})" if card.link else ""),
        _buttons(card.buttons, labels),
        _plain(card.typed),
    )
    shown = message(card.title, elements)
    if not fits(shown, spare=_ROOM_FOR_DECISION if card.buttons else 0):
        raise CardTooLarge("the card is larger than a Feishu message")
    return shown


def message(summary: str, elements: Sequence[Element | None]) -> Element:
    """`summary` stands for it in notifications and in the list of chats."""
    line = " ".join(summary[:_LONGEST_SUMMARY].replace("<", " ").split())
    shown: list[Element | None] = [each for each in elements if each]
    return {
        "schema": "2.0",
        "config": {"update_multi": True, "summary": {"content": line or "…"}},
        "body": {"elements": shown or [_plain("…")]},
    }


def fits(card: Element, spare: int = 0) -> bool:
    """A card travels as a string inside the request's JSON."""
    content = json.dumps(card, ensure_ascii=False, separators=(",", ":"))
    in_request = json.dumps(content, ensure_ascii=False).encode(errors="replace")
    return len(in_request) <= _LARGEST_CARD - spare


def markdown(content: str) -> Element | None:
    return {"tag": "markdown", "content": content} if content.strip() else None


def escape(text: str) -> str:
    """Markdown that reads as exactly this text."""
    text = _MARKUP.sub(lambda found: f"&#{ord(found[0])};", text)
    text = _STARTS_A_BLOCK.sub(lambda found: f"{found[1]}&#{ord(found[2])};", text)
    return _LOOSE_SPACE.sub("&nbsp;", text).replace("\n", "<br>")


def is_inert(code: str) -> bool:
    return not _LOOKS_LIKE_MARKUP.search(code)


def verbatim(code: str, syntax: str) -> str:
    """A code block or, where Feishu might hide or act on a part of it, escaped text."""
    if not is_inert(code):
        return escape(code)
    language = _LANGUAGES.get(syntax, syntax)
    return f"```{language if _LANGUAGE.fullmatch(language) else ''}\n{code}\n```"


def mention(user_id: str) -> str:
    return f"<at id={user_id}></at>"


def _text(content: str) -> Element:
    return {"tag": "plain_text", "content": content}


def _plain(content: str) -> Element | None:
    return {"tag": "div", "text": _text(content)} if content else None


def _buttons(buttons: Sequence[Button], labels: Sequence[str]) -> Element | None:
    """Side by side, as far as the screen allows."""
    columns = [
        {"tag": "column", "width": "auto", "elements": [_button(button, label)]}
        for button, label in zip(buttons, labels, strict=True)
    ]
    return {"tag": "column_set", "flex_mode": "flow", "columns": columns} if columns else None


def _button(button: Button, label: str) -> Element:
    return {
        "tag": "button",
        "type": _TYPES.get(button.role, "default"),
        "text": _text(label),
        "behaviors": [{"type": "callback", "value": {"token": button.token}}],
    }
