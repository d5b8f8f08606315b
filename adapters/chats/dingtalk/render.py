"""Documents, drafts and cards as DingTalk messages."""

import json
import re
from functools import partial
from urllib.parse import quote, unquote

from pydantic import BaseModel

from adapters.chats.dingtalk.settings import CardStyleName
from approvals_cards import Card
from approvals_cards import dingtalk as cards
from imbridge.ports.chat import Draft, Part
from imbridge.ports.split import plain, split
from imbridge.ports.text import Block, Code, Document, Paragraph, Span

_MESSAGE_BYTES = 12_000  # as JSON; `msgParam` holds 15,000 with the title
_MESSAGE_CHARACTERS = 4_000
_TITLE_CHARACTERS = 40
_FIRST_TO_LAST_WORD = re.compile(r"[^\W_](?:.*[^\W_])?")
_ACTS_IN_THE_APP = re.compile(r"dtmd:|dingtalk:|applink\.dingtalk\.com", re.IGNORECASE)
_NOT_FOR_A_TITLE = re.compile(r"[\s<>\[\]@]+|dtmd:|dingtalk:", re.IGNORECASE)


class Outgoing(BaseModel):
    """What a `Part` holds: a markdown message's fields, or a card's variables or components."""

    is_card: bool
    fields: dict[str, str]
    mentions: dict[str, str] = {}  # names, by staff id
    components: list[cards.Component] = []  # of a card that needs no template
    is_open: bool = False


def render(body: Document | Draft | Card, style: CardStyleName | None = None) -> list[Part]:
    """Without a style, nobody has seen this organization's cards work."""
    match body:
        case Card():
            typed = Document((Paragraph((Span(body.typed),)),))
            return [_part(_card(body, style)), *([] if style else render(typed))]
        case Draft():  # only cards can be edited
            first, *rest = split(body.document, partial(_fits_a_card, style)) or [Document(())]
            return [_part(_draft(first, style)), *map(_message, rest)]
        case Document():
            return [_message(piece) for piece in split(body, _fits)]


def preview(text: str) -> str:
    """The line that stands for a message in notifications and in quotes of it."""
    return _NOT_FOR_A_TITLE.sub(" ", text).strip()[:_TITLE_CHARACTERS].strip()


def _part(outgoing: Outgoing) -> Part:
    payload = json.dumps(outgoing.model_dump(exclude_defaults=True), ensure_ascii=False)
    return Part(payload.encode(errors="replace").decode())


def _card(card: Card, style: CardStyleName | None) -> Outgoing:
    if style == "a2ui":
        fields, components = {"title": preview(card.title) or "…"}, cards.render_a2ui(card)
    else:
        fields, components = cards.render(card, _value_bytes(style)), []
    return Outgoing.model_construct(
        is_card=True,
        fields=fields,
        mentions={person.user_id: person.name for person in card.mentions},
        components=components,
        is_open=bool(card.buttons or card.typed),
    )


def _draft(document: Document, style: CardStyleName | None) -> Outgoing:
    if style == "a2ui":
        components = cards.components(_markdown(document, cards.LINE_BREAK))
        return Outgoing.model_construct(is_card=True, fields={"title": "…"}, components=components)
    variables = cards.variables("", _markdown(document, cards.CARD_LINE_BREAK))
    return Outgoing.model_construct(is_card=True, fields=variables)


def _message(document: Document) -> Part:
    title = preview(plain(document.blocks[0])) or "…"
    fields = {"title": title, "text": _markdown(document, cards.LINE_BREAK)}
    mentions = dict.fromkeys(document.mentions, "")
    return _part(Outgoing.model_construct(is_card=False, fields=fields, mentions=mentions))


def _value_bytes(style: CardStyleName | None) -> int:
    return cards.VALUE_BYTES if style in (None, "template") else cards.LARGE_VALUE_BYTES


def _fits_a_card(style: CardStyleName | None, document: Document) -> bool:
    if not _fits(document):
        return False
    markdown = _markdown(document, cards.CARD_LINE_BREAK)
    return len(markdown.encode(errors="replace")) <= _value_bytes(style)


def _fits(document: Document) -> bool:
    if sum(len(plain(block)) for block in document.blocks) > _MESSAGE_CHARACTERS:
        return False
    as_json = json.dumps(_markdown(document, cards.LINE_BREAK), ensure_ascii=False)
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
    if span.mention:  # DingTalk puts the name in the id's place
        return cards.escape(f"@{span.mention}", line_break)
    text = span.text
    if span.code and text.isprintable() and text == text.strip() and "`" not in text:
        return f"`{text}`" if text and cards.is_inert(text) else cards.escape(text, line_break)
    mark = "~~" if span.strike else "*" * (2 * span.bold + span.italic)
    # A marker next to punctuation shows as itself when a Chinese character is on its other side.
    if not mark or not (words := _FIRST_TO_LAST_WORD.search(text)):
        return cards.escape(text, line_break)
    pieces = text[: words.start()], words[0], text[words.end() :]
    return mark.join(cards.escape(piece, line_break) for piece in pieces)
