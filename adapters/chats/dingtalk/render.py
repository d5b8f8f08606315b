"""Documents, drafts and cards as DingTalk messages."""

import json
import re
from urllib.parse import quote, unquote

from pydantic import BaseModel

from approvals_cards import Card
from approvals_cards import dingtalk as cards
from imbridge.ports.chat import Draft, Part
from imbridge.ports.split import plain, split
from imbridge.ports.text import Block, Code, Document, Paragraph, Span

_LINE_BREAK = "  \n"
_MESSAGE_BYTES = 12_000  # as JSON; `msgParam` holds 15,000 with the title
_MESSAGE_CHARACTERS = 4_000
_TITLE_CHARACTERS = 40
_FIRST_TO_LAST_WORD = re.compile(r"[^\W_](?:.*[^\W_])?")
_ACTS_IN_THE_APP = re.compile(r"dtmd:|dingtalk:|applink\.dingtalk\.com", re.IGNORECASE)
_NOT_FOR_A_TITLE = re.compile(r"[\s<>\[\]@]+|dtmd:|dingtalk:", re.IGNORECASE)


class Outgoing(BaseModel):
    """What a `Part` holds: a markdown message's fields, or a card's variables."""

    is_card: bool
    fields: dict[str, str]


def render(body: Document | Draft | Card) -> list[Part]:
    match body:
        case Card():
            typed = Document((Paragraph((Span(body.typed),)),))
            return [_part(cards.render(body), is_card=True), *render(typed)]
        case Draft():  # only cards can be edited
            first, *rest = split(body.document, _fits) or [Document(())]
            variables = cards.variables("", _markdown(first, cards.CARD_LINE_BREAK))
            return [_part(variables, is_card=True), *map(_message, rest)]
        case Document():
            return [_message(piece) for piece in split(body, _fits)]


def preview(text: str) -> str:
    """The line that stands for a message in notifications and in quotes of it."""
    return _NOT_FOR_A_TITLE.sub(" ", text).strip()[:_TITLE_CHARACTERS].strip()


def _part(fields: dict[str, str], *, is_card: bool) -> Part:
    encodable = {name: text.encode(errors="replace").decode() for name, text in fields.items()}
    return Part(Outgoing(is_card=is_card, fields=encodable).model_dump_json())


def _message(document: Document) -> Part:
    title = preview(plain(document.blocks[0])) or "…"
    return _part({"title": title, "text": _markdown(document, _LINE_BREAK)}, is_card=False)


def _fits(document: Document) -> bool:
    if sum(len(plain(block)) for block in document.blocks) > _MESSAGE_CHARACTERS:
        return False
    as_json = json.dumps(_markdown(document, _LINE_BREAK), ensure_ascii=False)
    return len(as_json.encode(errors="replace")) <= _MESSAGE_BYTES


def _markdown(document: Document, line_break: str) -> str:
    return "\n\n".join(_block(block, line_break) for block in document.blocks)


def _block(block: Block, line_break: str) -> str:
    """Lists are drawn as text, so that their numbers carry on in the next message."""
    if isinstance(block, Code):
        return cards.verbatim(block.text, block.syntax, line_break)
    indent = "&nbsp;" * 4 * (block.depth - bool(block.marker))
    marker = f"{cards.escape(block.marker, '')} " if block.marker else ""
    text = indent + marker + _spans(block.spans, line_break)
    if block.heading:
        text = f"#### {text}"
    return "> " + text.replace("\n", "\n> ") if block.quoted else text


def _spans(spans: tuple[Span, ...], line_break: str) -> str:
    markdown = ""
    for span in spans:
        text = _styled(span, line_break)
        if text.startswith(("*", "~", "`")) and markdown.endswith(("*", "~", "`")):
            text = cards.escape(span.text, line_break)  # touching markers would run together
        if span.link and "\n" not in span.text and not _ACTS_IN_THE_APP.search(unquote(span.link)):
            if markdown.endswith("!"):  # which would make the link an image
                markdown = markdown[:-1] + "\\!"
            text = f"[{text}]({quote(span.link, safe=':/?#@$&+,;=%', errors='replace')})"
        elif span.link and span.link != span.text:
            text += cards.escape(f" ({span.link})", line_break)
        markdown += text
    return markdown


def _styled(span: Span, line_break: str) -> str:
    text = span.text
    if span.code and text.isprintable() and text == text.strip() and "`" not in text:
        return f"`{text}`" if text and cards.is_inert(text) else cards.escape(text, line_break)
    mark = "~~" if span.strike else "*" * (2 * span.bold + span.italic)
    # A marker next to punctuation shows as itself when a Chinese character is on its other side.
    if not mark or not (words := _FIRST_TO_LAST_WORD.search(text)):
        return cards.escape(text, line_break)
    pieces = text[: words.start()], words[0], text[words.end() :]
    return mark.join(cards.escape(piece, line_break) for piece in pieces)
