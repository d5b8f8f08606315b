"""What a program wrote for a terminal: kept within bounds, and shown as plain text."""

import re

KEPT_BYTES = 100_000
"""Of the start of the output, and again of its end."""

_ESCAPES = re.compile(
    r"""
    \x1b\[ [0-?]* [ -/]* [@-~]                           # colours and cursor movements
    | \x1b[\]PX^_] [^\x07\x1b\n]* (?:\x07|\x1b\\)        # window titles and links
    | \x1b [ -/]* [0-~]
    | [\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]
    """,
    re.VERBOSE,
)


def plain_text(output: str) -> str:
    """A line that was drawn over stays, on a line of its own: nothing written is hidden."""
    return re.sub(r"\r+\n?", "\n", _ESCAPES.sub("", output))


def fenced(text: str) -> str:
    """A code block whose fence is longer than any that the text could close it with."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text}\n{fence}"


class Output:
    """A program's output, kept within a size limit."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._cut = 0

    @property
    def full(self) -> bool:
        return len(self._kept) >= KEPT_BYTES

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if (excess := len(self._kept) - 2 * KEPT_BYTES) > 0:
            del self._kept[KEPT_BYTES : KEPT_BYTES + excess]
            self._cut += excess

    def text(self) -> str:
        kept = self._kept
        if self._cut:
            gap = f"\n[… {self._cut:,} bytes cut …]\n".encode()
            kept = kept[:KEPT_BYTES] + gap + kept[KEPT_BYTES:]
        return plain_text(kept.decode(errors="replace"))
