"""Bodies as they wait in the outbox, and as text that is safe to print."""

import json
import re
from dataclasses import asdict
from typing import Any

from approvals_cards import Button, Card, Fact, make_visible
from imbridge.ports.chat import Draft, Part
from imbridge.ports.text import Block, Code, Document, Paragraph, Span

Body = Document | Draft | Card

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
# Joiners and variation selectors stay: emoji and some scripts need them, and they move nothing.
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def pack(body: Body) -> Part:
    return Part(json.dumps(asdict(body)))


def unpack(part: Part) -> Body:
    match json.loads(part.payload):
        case {"document": {"blocks": blocks}}:
            return Draft(Document(tuple(map(_block, blocks))))
        case {"blocks": blocks}:
            return Document(tuple(map(_block, blocks)))
        case card:
            card["facts"] = tuple(Fact(**fact) for fact in card["facts"])
            card["buttons"] = tuple(Button(**button) for button in card["buttons"])
            card["notes"] = tuple(card["notes"])
            # Its one person is always there, and has only one conversation.
            return Card(**card | {"mentions": (), "link": None})


def _block(fields: dict[str, Any]) -> Block:
    if "spans" not in fields:
        return Code(**fields)
    spans = tuple(Span(**span) for span in fields.pop("spans"))
    return Paragraph(spans, **fields)


def printable(text: str) -> str:
    """Drop a command's colours, and spell out whatever else a terminal would act on."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _CONTROL.sub(lambda control: make_visible(control[0]), text)


def span_text(span: Span) -> str:
    """A link's target is written out, so that its text cannot stand in for it."""
    shown = f"{span.text} ({span.link})" if span.link and span.link != span.text else span.text
    return printable(shown)


def margin(paragraph: Paragraph) -> str:
    quote = "> " if paragraph.quoted else ""
    item = f"{printable(paragraph.marker) or ' '} " if paragraph.depth or paragraph.marker else ""
    return quote + "  " * (paragraph.depth - 1) + item


def starts_apart(block: Block, previous: Block | None) -> bool:
    """Whether a blank line comes first, as it does everywhere but within a list."""
    listed = (isinstance(each, Paragraph) and each.depth for each in (block, previous))
    return previous is not None and not all(listed)


def plain(document: Document) -> str:
    lines: list[str] = []
    for previous, block in zip((None, *document.blocks), document.blocks, strict=False):
        if starts_apart(block, previous):
            lines.append("")
        if isinstance(block, Code):
            lines.append(printable(block.text).removesuffix("\n"))
        else:
            lines.append(margin(block) + "".join(map(span_text, block.spans)))
    return "\n".join(lines)
