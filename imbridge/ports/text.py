"""Formatted text, free of any platform's markup. Blocks are flat, so they split anywhere."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Span:
    """A run of text in one style."""

    text: str
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    link: str | None = None  # only ever http or https
    mention: str | None = None  # the id of a person to notify, whose name is `text`


@dataclass(frozen=True, slots=True)
class Paragraph:
    """A block of spans: plain text, a heading, a quotation or a list item."""

    spans: tuple[Span, ...]  # may hold line breaks
    heading: bool = False
    quoted: bool = False
    depth: int = 0  # how many lists it is inside
    marker: str = ""  # "•" or "3." on the first paragraph of a list item


@dataclass(frozen=True, slots=True)
class Code:
    """Verbatim text in a fixed-width font. Tables arrive as this, with aligned columns."""

    text: str
    syntax: str = ""


Block = Paragraph | Code


@dataclass(frozen=True, slots=True)
class Document:
    """A formatted message, as a sequence of blocks."""

    blocks: tuple[Block, ...]

    @property
    def mentions(self) -> tuple[str, ...]:
        """The ids of the people to notify."""
        paragraphs = (block for block in self.blocks if isinstance(block, Paragraph))
        return tuple(span.mention for each in paragraphs for span in each.spans if span.mention)
