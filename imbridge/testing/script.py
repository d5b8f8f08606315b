"""A prompt as a script: directives of the form NAME{argument}, among any other text."""

import re
from collections.abc import Iterator


def read_directives(script: str, names: str) -> Iterator[tuple[str, str]]:
    """Yield (name, argument) for each outermost one. `names` is a pattern. Braces must balance."""
    opening, position = re.compile(rf"\b({names})\{{"), 0
    while match := opening.search(script, position):
        depth, position = 1, match.end()
        while depth:
            if position == len(script):
                raise ValueError(f"unclosed {match[0]}")
            depth += {"{": 1, "}": -1}.get(script[position], 0)
            position += 1
        yield match[1], script[match.end() : position - 1]
