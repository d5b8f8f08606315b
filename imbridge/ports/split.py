"""Split a document into messages by the size that each has once rendered."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate

from imbridge.ports.text import Block, Code, Document

Fits = Callable[[Document], bool]
_Slice = Callable[[int, int], Document]
_LONGEST_MESSAGE = 2**16  # characters; no platform takes more


def split(document: Document, fits: Fits) -> list[Document]:
    """Keep blocks whole where they fit, else cut at a line or a word. No character is lost."""
    document = Document(tuple(filter(plain, document.blocks)))
    size = sum(len(plain(block)) for block in document.blocks)
    if 0 < size <= _LONGEST_MESSAGE and fits(document):
        return [document]
    pieces = tuple(piece for block in document.blocks for piece in _pieces(block, fits))

    def run(start: int, end: int) -> Document:
        return Document(pieces[start:end])

    parts = []
    start, step = 0, 2
    while start < len(pieces):
        end = _furthest(run, fits, start, len(pieces), step)
        parts.append(run(start, end))
        start, step = end, end - start
    return parts


def plain(block: Block) -> str:
    """A block's characters, without markers or formatting."""
    return block.text if isinstance(block, Code) else "".join(span.text for span in block.spans)


def _pieces(block: Block, fits: Fits) -> Iterator[Block]:
    text = plain(block)
    cut = _slicer(block)
    start = 0
    while start < len(text):
        end = _furthest(cut, fits, start, len(text), step=2048)
        if end < len(text):
            # Half of a construct can render longer than the whole, so shorter may not fit.
            natural = _natural_end(text, start, end)
            end = natural if fits(cut(start, natural)) else end
        yield from cut(start, end).blocks
        start = end


def _furthest(cut: _Slice, fits: Fits, start: int, last: int, step: int) -> int:
    """The end of about the longest slice that fits, in time that depends on that slice alone."""
    last = min(last, start + _LONGEST_MESSAGE)
    good = start
    while fits(cut(start, end := min(last, start + step))):
        if end == last:
            return end
        good, step = end, 2 * step
    # Each try renders a whole message, so the last few characters are not worth finding.
    while end - good > max(1, (good - start) // 16):
        middle = (good + end) // 2
        good, end = (middle, end) if fits(cut(start, middle)) else (good, middle)
    return max(good, start + 1)


def _natural_end(text: str, start: int, end: int) -> int:
    for separator in "\n 。，":
        if (found := text.rfind(separator, (start + end) // 2, end)) > start:
            return found + 1
    return end


def _slicer(block: Block) -> _Slice:
    if isinstance(block, Code):
        return lambda start, end: Document((replace(block, text=block.text[start:end]),))
    offsets = [0, *accumulate(len(span.text) for span in block.spans)]

    def cut(start: int, end: int) -> Document:
        first, after = bisect_right(offsets, start) - 1, bisect_left(offsets, end)
        spans = list(block.spans[first:after])
        spans[-1] = replace(spans[-1], text=spans[-1].text[: end - offsets[after - 1]])
        spans[0] = replace(spans[0], text=spans[0].text[start - offsets[first] :])
        return Document((replace(block, spans=tuple(spans), marker="" if start else block.marker),))

    return cut
