"""Split a document into messages by the size that each has once rendered."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

from imbridge.ports.text import Block, Code, Document, Span

Fits = Callable[[Document], bool]
_LONGEST_MESSAGE = 2**16  # characters; no platform takes more, and it bounds each search


def split(document: Document, fits: Fits) -> list[Document]:
    """Keep blocks whole where they fit, else cut at a line or a word. No character is lost."""
    parts: list[tuple[Block, ...]] = []
    for block in document.blocks:
        for piece in _pieces(block, fits):
            if parts and fits(Document((*parts[-1], piece))):
                parts[-1] += (piece,)
            else:
                parts.append((piece,))
    return [Document(blocks) for blocks in parts]


def plain(block: Block) -> str:
    """A block's characters, without markers or formatting."""
    return block.text if isinstance(block, Code) else "".join(span.text for span in block.spans)


def _pieces(block: Block, fits: Fits) -> Iterator[Block]:
    text = plain(block)
    start = 0

    def too_large(end: int) -> bool:
        return not fits(Document((_slice(block, start, end),)))

    while len(text) - start > _LONGEST_MESSAGE or (start < len(text) and too_large(len(text))):
        ends = range(start + 1, min(len(text), start + _LONGEST_MESSAGE) + 1)
        end = _natural_end(text, start, start + max(1, bisect_left(ends, True, key=too_large)))
        yield _slice(block, start, end)
        start = end
    if start < len(text):
        yield _slice(block, start, len(text))


def _natural_end(text: str, start: int, end: int) -> int:
    for separator in "\n ":
        if (found := text.rfind(separator, (start + end) // 2, end)) > start:
            return found + 1
    return end


def _slice(block: Block, start: int, end: int) -> Block:
    if isinstance(block, Code):
        return replace(block, text=block.text[start:end])
    spans: list[Span] = []
    offset = 0
    for span in block.spans:
        if offset >= end:
            break
        if text := span.text[max(0, start - offset) : end - offset]:
            spans.append(replace(span, text=text))
        offset += len(span.text)
    return replace(block, spans=tuple(spans), marker="" if start else block.marker)
