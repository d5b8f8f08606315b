"""Parse an agent's Markdown, once, into the document that every platform renders.

The parser is slow to import, and is not needed to connect.
"""

import asyncio
from importlib import import_module

from imbridge.ports.text import Code, Document

# The parser's steps: about four for a table's cell, six for a list's item, and two for a `*`.
_MOST_STEPS, _QUICK_STEPS = 50_000, 3_000


class TooMuchMarkup(Exception):
    """Formatting this text would take too long."""


async def import_parser() -> None:
    """Ahead of the first answer, and off the event loop."""
    await asyncio.to_thread(import_module, "imbridge.text.markdown_parser")


def parse(markdown: str, *, quickly: bool = False) -> Document:
    """What is too much work to format is shown as written."""
    from imbridge.text.markdown_parser import encodable, parse_within

    try:
        return parse_within(markdown, _QUICK_STEPS if quickly else _MOST_STEPS)
    except TooMuchMarkup:
        return Document((Code(encodable(markdown)),))


def parse_quickly(markdown: str) -> Document:
    """Takes some tens of milliseconds at most, or raises `TooMuchMarkup`."""
    from imbridge.text.markdown_parser import parse_within

    return parse_within(markdown, _QUICK_STEPS)
