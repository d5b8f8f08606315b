"""Documents and cards as Slack rich text, which unlike mrkdwn needs no spaces around bold."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from adapters.chats.shared.markdown import BARE_ADDRESS
from approvals_cards import Card, slack
from approvals_cards.slack import Content, Element
from imbridge.ports.chat import Draft, Part
from imbridge.ports.split import split
from imbridge.ports.text import Block, Code, Document, Paragraph, Span

_DEEPEST_INDENT = 6


def render(body: Document | Draft | Card) -> list[Part]:
    if isinstance(body, Card):
        contents = [slack.render(body)]
    else:
        editable = isinstance(body, Draft)
        document = body.document if isinstance(body, Draft) else body
        parts = split(document, lambda part: slack.fits(_content(part), editable=editable))
        # Slack takes no blank message.
        contents = [content for content in map(_content, parts) if content["text"].strip()]
        contents = contents or [Content(text="…", blocks=[])]
    return [Part(json.dumps(content, ensure_ascii=False)) for content in contents]


def _content(document: Document) -> Content:
    elements: list[Element] = []
    for (kind, _, _), group in groupby(document.blocks, _grouping):
        blocks = list(group)
        paragraphs = [block for block in blocks if isinstance(block, Paragraph)]
        if kind == "code":
            elements += [slack.preformatted(b.text) for b in blocks if isinstance(b, Code)]
        elif kind == "bullets":
            elements.append(_bullets(paragraphs))
        else:
            elements.append({"type": kind, "elements": list(_flow(paragraphs))})
    text = "\n".join(map(_plain, document.blocks))
    # Notifications are made from the text.
    pings = "".join(f"{slack.mention_text(user_id)} " for user_id in document.mentions)
    return Content(text=pings + slack.escape(text), blocks=[slack.rich_text(elements)])


def _grouping(block: Block) -> tuple[str, int, bool]:
    """Neighbours for which this is equal share an element."""
    if isinstance(block, Code):
        return "code", 0, False
    if block.marker == "•":
        return "bullets", block.depth, block.quoted
    return "rich_text_quote" if block.quoted else "rich_text_section", 0, False


def _bullets(items: Sequence[Paragraph]) -> Element:
    return {
        "type": "rich_text_list",
        "style": "bullet",
        "indent": min(max(items[0].depth - 1, 0), _DEEPEST_INDENT),
        "border": int(items[0].quoted),
        "elements": [slack.section(list(_runs(item))) for item in items],
    }


def _flow(paragraphs: Sequence[Paragraph]) -> Iterator[Element]:
    """Numbers are written out: Slack's own lists would count afresh, in letters when nested."""
    previous = None
    for paragraph in paragraphs:
        gap = "" if not previous else "\n" if previous.depth and paragraph.depth else "\n\n"
        if lead := gap + _lead(paragraph):
            yield slack.run(lead)
        yield from _runs(paragraph)
        previous = paragraph


def _lead(paragraph: Paragraph) -> str:
    if not paragraph.depth:
        return ""
    return "    " * (paragraph.depth - 1) + f"{paragraph.marker or '  '} "


def _runs(paragraph: Paragraph) -> Iterator[Element]:
    for span in paragraph.spans:
        if span.mention:
            yield slack.mention(span.mention)
            continue
        styles = {"bold": span.bold or paragraph.heading, "italic": span.italic}
        styles |= {"strike": span.strike, "code": span.code}
        # Slack does not link the addresses in rich text by itself.
        pieces = [span.text] if span.code or span.link else BARE_ADDRESS.split(span.text)
        for index, piece in enumerate(pieces):
            if piece:
                yield slack.run(piece, piece if index % 2 else span.link, **styles)


def _plain(block: Block) -> str:
    return (
        block.text
        if isinstance(block, Code)
        else _lead(block) + "".join(map(_spelled, block.spans))
    )


def _spelled(span: Span) -> str:
    if span.mention:
        return ""
    return span.text if span.link in (None, span.text) else f"{span.text} ({span.link})"
