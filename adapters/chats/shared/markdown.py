"""Write a document in a platform's own kind of Markdown."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote

from imbridge.ports.text import Block, Code, Document, Paragraph, Span

BARE_ADDRESS = re.compile(r"(https?://[\w/@.~%?=&#+:,;!*$-]{0,500}[\w/=#-])", re.ASCII)

_FIRST_TO_LAST_WORD = re.compile(r"[^\W_](?:.*[^\W_])?")


class MarkdownWriter(ABC):
    """What all kinds share. Lists are drawn as text, so that numbers carry on in the next part."""

    heading = "####"
    space = "&nbsp;"  # one that is kept at the start of a line
    links_addresses = True  # escaping would break a bare address, so it is made a link

    @abstractmethod
    def escape(self, text: str) -> str:
        """Markdown that reads as exactly this text."""

    @abstractmethod
    def is_inert(self, code: str) -> bool:
        """Whether a client shows this as it is between backticks."""

    @abstractmethod
    def verbatim(self, code: Code) -> str: ...

    @abstractmethod
    def mention(self, user_id: str) -> str: ...

    def link(self, label: str, span: Span, address: str) -> str:
        """`label` is the span's text, as Markdown."""
        return f"[{label}]({quoted_address(address)})"

    def write(self, document: Document) -> str:
        markdown, previous = [], None
        for block in document.blocks:
            markdown += [self.gap(previous, block) if previous else "", self._block(block)]
            previous = block
        return "".join(markdown)

    def gap(self, previous: Block, block: Block) -> str:
        return "\n\n"

    def _block(self, block: Block) -> str:
        if isinstance(block, Code):
            return self.verbatim(block)
        indent = self.space * 4 * (block.depth - bool(block.marker))
        marker = f"{self.escape(block.marker)} " if block.marker else ""
        text = indent + marker + self._spans(block)
        if block.heading:
            text = f"{self.heading} {text}"
        return "> " + text.replace("\n", "\n> ") if block.quoted else text

    def _spans(self, paragraph: Paragraph) -> str:
        markdown = ""
        for span in _with_links(paragraph) if self.links_addresses else paragraph.spans:
            text = self._styled(span)
            if text.startswith(("*", "~", "`")) and markdown.endswith(("*", "~", "`")):
                text = self.escape(span.text)  # touching markers would run together
            if span.link and "\n" not in span.text:
                text = self.link(text, span, span.link)
            elif span.link:
                text += self.escape(f" ({span.link})")
            if text.startswith("[") and markdown.endswith("!"):  # which would make it an image
                markdown = markdown[:-1] + "\\!"
            markdown += text
        return markdown

    def _styled(self, span: Span) -> str:
        if span.mention:
            return self.mention(span.mention)
        text = span.text
        if span.code and text.isprintable() and text == text.strip() and "`" not in text:
            return f"`{text}`" if text and self.is_inert(text) else self.escape(text)
        mark = "~~" if span.strike else "*" * (2 * span.bold + span.italic)
        # A marker next to punctuation shows as itself if a Chinese character is on its other side.
        if not mark or not (words := _FIRST_TO_LAST_WORD.search(text)):
            return self.escape(text)
        pieces = text[: words.start()], words[0], text[words.end() :]
        return mark.join(map(self.escape, pieces))


def quoted_address(address: str) -> str:
    """With nothing in it that could end a link."""
    return quote(address, safe=":/?#@$&+,;=%", errors="replace")


def _with_links(paragraph: Paragraph) -> Iterator[Span]:
    for span in paragraph.spans:
        if span.code or span.link or span.mention or "://" not in span.text:
            yield span
            continue
        for index, piece in enumerate(BARE_ADDRESS.split(span.text)):
            if piece:
                yield replace(span, text=piece, link=piece if index % 2 else None)
