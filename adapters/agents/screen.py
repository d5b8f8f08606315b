"""Turn what a program wrote for a terminal into plain text."""

import re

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
