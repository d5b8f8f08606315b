"""Documents and cards as Telegram messages."""

import json
from itertools import chain

from adapters.chats.telegram.links import linkable
from approvals_cards import Card, telegram
from approvals_cards.telegram import Content, Text
from imbridge.ports.chat import Draft, Part
from imbridge.ports.split import split
from imbridge.ports.text import Block, Code, Document, Paragraph, Span


def render(body: Document | Draft | Card) -> list[Part]:
    if isinstance(body, Card):
        contents = [telegram.render(body)]
    else:
        document = body.document if isinstance(body, Draft) else body
        parts = map(_content, split(document, lambda part: telegram.fits(_content(part))))
        # Telegram takes no blank message.
        contents = [part for part in parts if part["text"].strip()]
        contents = contents or [Content(text="…", entities=[], keyboard=[])]
    return [Part(json.dumps(content, ensure_ascii=False)) for content in contents]


def _content(document: Document) -> Content:
    text = Text()
    previous: Block | None = None
    for block in document.blocks:
        if previous:
            text.add("\n" if _listed(previous) and _listed(block) else "\n\n")
        if isinstance(block, Code):
            text.add_code(block.text, block.syntax)
        else:
            _add_paragraph(text, block)
        previous = block
    return text.content()


def _listed(block: Block) -> bool:
    return isinstance(block, Paragraph) and block.depth > 0


def _add_paragraph(text: Text, paragraph: Paragraph) -> None:
    start = text.end
    if paragraph.depth:
        text.add("    " * (paragraph.depth - 1) + f"{paragraph.marker or '  '} ")
    for span in chain.from_iterable(map(linkable, paragraph.spans)):
        if span.mention:
            text.add_mention(span.text, span.mention)
        else:
            text.add(span.text, *_styles(span, paragraph.heading), link=span.link)
    if paragraph.quoted:
        text.mark(start, "blockquote")


def _styles(span: Span, heading: bool) -> list[str]:
    if span.code and not span.link:  # Telegram combines code with nothing else
        return ["code"]
    wanted = {"bold": span.bold or heading, "italic": span.italic, "strikethrough": span.strike}
    return [style for style, on in wanted.items() if on]
