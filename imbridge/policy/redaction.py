"""A diff of a secret file, without what the file already holds.

Some agents send the whole new file, of which the model may have read nothing. What such an edit
keeps of a line that it changes is in a removed line too.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from imbridge.policy.diffing import Hunk

HIDDEN = "[hidden]"

_WORD = re.compile(r"\w+")
_NAME = re.compile(r"""\s*+(?:export\s++)?["']?[A-Za-z_][\w.-]{0,60}+["']?\s*+[=:](?!=|\s*$)""")
_PLAIN = re.compile(r"true|false|yes|no|on|off|null|none|\d{1,2}", re.IGNORECASE)
_PIECE = 4  # characters; a word that shares as many with a removed one may be made from it


def redacted(
    hunks: Sequence[Hunk], former: Iterable[str], *, names_removed: bool
) -> Iterator[Hunk]:
    """Only settings' names and new words stay.

    `former` are lines that the file has lost. `names_removed`: the call itself quotes what goes.
    """
    lines = [line for hunk in hunks for line in hunk.lines]
    gone = [*(line for line in lines if line[0] == "-"), *(f"-{line}" for line in former)]
    removed = {word for line in gone for word in _WORD.findall(_split(line)[1])}
    pieces = {piece for word in removed for n in range(1, _PIECE + 1) for piece in _pieces(word, n)}
    added_names = {_split(line)[0] for line in lines if line[0] == "+"}

    def shown(word: re.Match[str]) -> str:
        text = word[0]
        is_old = not pieces.isdisjoint(_pieces(text, min(len(text), _PIECE)))
        return HIDDEN if is_old and not _PLAIN.fullmatch(text) else text

    def redact(line: str) -> str:
        name, rest = _split(line)
        if line[0] == "-":
            return f"-{name if names_removed or name in added_names else ''}{HIDDEN}"
        text = _WORD.sub(shown, name + rest)
        return "+" + re.sub(r"\[hidden\](?:[^\w\s]*?\[hidden\])+", HIDDEN, text)

    return (Hunk(hunk.header, [*map(redact, hunk.lines)]) for hunk in hunks)


def _split(line: str) -> tuple[str, str]:
    """The name of the setting on a line of a diff, if it has one, and the rest."""
    name = _NAME.match(line, 1)
    return (name[0], line[name.end() :]) if name else ("", line[1:])


def _pieces(word: str, length: int) -> Iterator[str]:
    return (word[at : at + length] for at in range(len(word) - length + 1))
