"""Show a program's output as it is, inside a Markdown answer."""

import re


def fenced(text: str) -> str:
    """A code block whose fence is longer than any that the text could close it with."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text}\n{fence}"
