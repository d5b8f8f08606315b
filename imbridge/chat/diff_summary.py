"""What a diff holds, for when it is too long to show."""

import re
from dataclasses import dataclass

from imbridge.delivery.compose import Bullet, Piece
from imbridge.ports.phrase import phrase
from imbridge.turn.report import counted_files, sized

_MOST_FILES = 10


@dataclass(frozen=True, slots=True)
class _File:
    path: str
    added: int
    removed: int


def summary_of(patch: bytes) -> list[Piece]:
    """The totals, and the files with the most changed lines."""
    files = [_read(part) for part in re.split(rb"(?m)^diff --git ", patch)[1:]]
    files.sort(key=lambda file: -file.added - file.removed)
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    total = sized(counted_files(len({file.path for file in files})), added, removed)
    pieces: list[Piece] = [phrase("This task changes {changes}:", changes=total)]
    pieces += (Bullet(sized(file.path, file.added, file.removed)) for file in files[:_MOST_FILES])
    if more := len(files[_MOST_FILES:]):
        pieces.append(Bullet(phrase("and {count} more", count=more)))
    return pieces


def _read(part: bytes) -> _File:
    names = part.partition(b"\n")[0]
    name = names[: len(names) // 2]  # with no renames, the two are of one length
    if name.startswith(b'"'):  # git's quoting is that of C
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    hunks = part.partition(b"\n@@")[2]
    return _File(name[2:].decode(errors="replace"), hunks.count(b"\n+"), hunks.count(b"\n-"))
