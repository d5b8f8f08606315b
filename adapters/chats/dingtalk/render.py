"""Documents, drafts and cards as DingTalk messages."""

import json
import re
from functools import partial
from urllib.parse import unquote

from pydantic import BaseModel

from adapters.chats.dingtalk.settings import CardStyleName
from adapters.chats.shared.markdown import MarkdownWriter
from adapters.chats.shared.wire import encodable
from approvals_cards import Card
from approvals_cards import dingtalk as cards
from imbridge.ports.chat import Draft, Part
from imbridge.ports.split import plain, split
from imbridge.ports.text import Code, Document, Paragraph, Span

_MESSAGE_BYTES = 12_000  # as JSON; `msgParam` holds 15,000 with the title
_MESSAGE_CHARACTERS = 4_000
_TITLE_CHARACTERS = 40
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
    return Part(encodable(payload))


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
    return _Writer(line_break).write(document)


class _Writer(MarkdownWriter):
    links_addresses = False

    def __init__(self, line_break: str) -> None:
        self._line_break = line_break

    def escape(self, text: str) -> str:
        return cards.escape(text, self._line_break)

    def is_inert(self, code: str) -> bool:
        return cards.is_inert(code)

    def verbatim(self, code: Code) -> str:
        return cards.verbatim(code.text, code.syntax, self._line_break)

    def mention(self, user_id: str) -> str:
        return self.escape(f"@{user_id}")  # DingTalk puts the name in the id's place

    def link(self, label: str, span: Span, address: str) -> str:
        if not _ACTS_IN_THE_APP.search(unquote(address)):
            return super().link(label, span, address)
        return label if address == span.text else label + self.escape(f" ({address})")
