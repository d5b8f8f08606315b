"""Documents and cards as Matrix messages: a plain body, and the same in HTML."""

import json
import re
from html import escape
from itertools import groupby
from typing import Any

from approvals_cards import Card, matrix
from approvals_cards.matrix import Content, code_html, text_html
from imbridge.ports.chat import Draft, Part
from imbridge.ports.split import split
from imbridge.ports.text import Block, Code, Document, Paragraph, Span

# Clients show a link to this site as a mention of a person or a room. A message's address,
# as `link_to` spells it, calls nobody.
_PILL = re.compile(r"https?://(www\.)?matrix\.to\b(?!/#/%21[\w%.-]+/%24)", re.IGNORECASE)
_TYPED = "imbridge.typed"


def content_of(part: Part, *, encrypted: bool) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(part.payload)
    typed = content.pop(_TYPED, content)
    return typed if encrypted else content


def render(body: Document | Draft | Card) -> list[Part]:
    if isinstance(body, Card):
        contents = [matrix.render(body)]
        if body.buttons:  # which room it goes to is not known yet
            contents[0][_TYPED] = matrix.render_typed(body)
    else:
        # A notice makes no sound: right for progress, wrong for an answer.
        document, kind = (
            (body.document, "m.notice") if isinstance(body, Draft) else (body, "m.text")
        )
        parts = split(document, lambda part: matrix.fits(_content(part, kind)))
        contents = [_content(part, kind) for part in parts] or [matrix.message("…", "…", kind)]
    return [Part(json.dumps(content, ensure_ascii=False)) for content in contents]


def _content(document: Document, kind: str) -> Content:
    plain, html = [], []
    for (listed, _), run in groupby(document.blocks, _setting):
        blocks = list(run)
        if listed:  # blocks are flat and carry their own markers, so a list is lines of text
            items = [block for block in blocks if isinstance(block, Paragraph)]
            plain.append("\n".join(map(_plain, items)))
            html.append(_enclosed("<br>".join(map(_line_html, items)), items[0]))
        else:
            plain += map(_plain, blocks)
            html += map(_html, blocks)
    return matrix.message("\n\n".join(plain), "".join(html), kind, document.mentions)


def _setting(block: Block) -> tuple[bool, bool]:
    return (block.depth > 0, block.quoted) if isinstance(block, Paragraph) else (False, False)


def _plain(block: Block) -> str:
    if isinstance(block, Code):
        return block.text
    words = "".join(
        span.text if span.link in (None, span.text) else f"{span.text} ({span.link})"
        for span in block.spans
    )
    return ("> " if block.quoted else "") + _indent(block, " ") + words


def _html(block: Block) -> str:
    if isinstance(block, Code):
        return code_html(block.text, block.syntax)
    return _enclosed(_line_html(block), block)


def _enclosed(html: str, paragraph: Paragraph) -> str:
    tag = "h4" if paragraph.heading and not paragraph.depth else "p"
    html = f"<{tag}>{html}</{tag}>"
    return f"<blockquote>{html}</blockquote>" if paragraph.quoted else html


def _line_html(paragraph: Paragraph) -> str:
    return _indent(paragraph, "\xa0") + "".join(map(_span_html, paragraph.spans))


def _indent(paragraph: Paragraph, space: str) -> str:
    if not paragraph.depth:
        return ""
    return space * 4 * (paragraph.depth - 1) + f"{paragraph.marker or space * 2} "


def _span_html(span: Span) -> str:
    if span.mention:
        return matrix.pill(span.text, span.mention)
    html = text_html(span.text)
    styles = {"code": span.code, "strong": span.bold, "em": span.italic, "del": span.strike}
    for tag in filter(styles.get, styles):
        html = f"<{tag}>{html}</{tag}>"
    if not span.link:
        return html
    if _PILL.match(span.link):
        address = f"<code>{escape(span.link)}</code>"
        return address if span.text == span.link else f"{html} ({address})"
    return f'<a href="{escape(span.link)}">{html}</a>'
