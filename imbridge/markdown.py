"""Parse an agent's Markdown, once, into the document that every platform renders."""

import re
from collections.abc import Iterator
from dataclasses import replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

from imbridge.ports.text import Block, Code, Document, Paragraph, Span

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_WEB_ADDRESS = re.compile(r"https?://[^\s<>|]{1,500}", re.IGNORECASE)
_SYNTAX = re.compile(r"[\w+-]{0,20}", re.ASCII)


def parse(markdown: str) -> Document:
    return Document(tuple(_blocks(SyntaxTreeNode(_PARSER.parse(markdown)), Paragraph(()))))


def _blocks(parent: SyntaxTreeNode, style: Paragraph) -> Iterator[Block]:
    for node in parent.children:
        match node.type:
            case "paragraph" | "heading":
                spans = tuple(_spans(node, Span("")))
                yield replace(style, spans=spans, heading=node.type == "heading")
            case "fence" | "code_block":
                syntax = _SYNTAX.match(node.info.strip())
                yield Code(node.content.removesuffix("\n"), syntax[0] if syntax else "")
            case "blockquote":
                yield from _blocks(node, replace(style, quoted=True))
            case "bullet_list" | "ordered_list":
                yield from _items(node, replace(style, depth=style.depth + 1))
            case "table":
                yield _table(node)
            case "hr":
                yield replace(style, spans=(Span("———"),))


def _items(node: SyntaxTreeNode, style: Paragraph) -> Iterator[Block]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = "•" if node.type == "bullet_list" else f"{number}."
        blocks = list(_blocks(item, style))
        if blocks and isinstance(blocks[0], Paragraph) and not blocks[0].marker:
            blocks[0] = replace(blocks[0], marker=marker)
        else:
            blocks.insert(0, replace(style, spans=(Span(marker),)))
        yield from blocks


def _spans(parent: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "text" if node.content:
                yield replace(style, text=node.content)
            case "code_inline":
                yield replace(style, text=node.content, code=True)
            case "softbreak" | "hardbreak":
                yield replace(style, text="\n")
            case "strong":
                yield from _spans(node, replace(style, bold=True))
            case "em":
                yield from _spans(node, replace(style, italic=True))
            case "s":
                yield from _spans(node, replace(style, strike=True))
            case "link" | "image":
                yield from _link(node, style)
            case _:
                yield from _spans(node, style)


def _link(node: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    """An image becomes a link, since showing it would fetch it. Other schemes could act."""
    target = str(node.attrs.get("href") or node.attrs.get("src") or "")
    if _WEB_ADDRESS.fullmatch(target):
        linked = replace(style, link=target)
        yield from list(_spans(node, linked)) or [replace(linked, text=target)]
    else:
        yield from _spans(node, style)
        if target:
            yield from (Span(" ("), Span(target, code=True), Span(")"))


def _table(node: SyntaxTreeNode) -> Code:
    rows = [
        [_cell(cell) for cell in row.children] for part in node.children for row in part.children
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = (
        " | ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in rows
    )
    return Code("\n".join(lines))


def _cell(node: SyntaxTreeNode) -> str:
    return "".join(
        f"{span.text} ({span.link})" if span.link not in (None, span.text) else span.text
        for span in _spans(node, Span(""))
    )
