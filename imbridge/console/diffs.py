"""A unified diff, taken apart for display."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

from approvals_cards import make_visible

_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_NAMES = (
    re.compile(r'^\+\+\+ (?P<quote>"?)b/(?P<name>.*?)(?P=quote)\t?$', re.MULTILINE),
    re.compile(r'^rename to (?P<quote>"?)(?P<name>.*)(?P=quote)$', re.MULTILINE),
    re.compile(r'^diff --git .* (?P<quote>"?)b/(?P<name>.*)(?P=quote)$', re.MULTILINE),
)
_NOTES = re.compile(r"^(?:(?:new|deleted) file mode|(?:old|new) mode|rename from) .*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class FileDiff:
    """One file's part of a diff."""

    name: str
    notes: tuple[str, ...]  # git's own lines about modes and renames
    hunks: str  # empty for a binary file
    added: int
    removed: int

    @property
    def length(self) -> int:
        return len(self.hunks)


def by_file(patch: str) -> list[FileDiff]:
    return [_file(part) for part in _FILE_START.split(patch) if part.strip()]


def marked_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each line with its kind. Only a line feed ends one; other controls are spelt out."""
    lines = make_visible(diff).removesuffix("\n").split("\n")
    # A push has prose around its hunks, in which a dash starts a list. An agent may write no `@@`.
    has_hunks, in_hunk = any(line.startswith("@@") for line in lines), False
    for line in lines:
        in_hunk = line.startswith("@@") or (in_hunk and line[:1] in " +-\\")
        if in_hunk or not has_hunks:
            yield _KINDS.get(line[:1], ""), line
        else:
            yield "start" if line.startswith("diff --git ") else "", line


def _file(part: str) -> FileDiff:
    header, start, rest = part.partition("\n@@")
    hunks = (start + rest).removeprefix("\n")
    notes = tuple(_NOTES.findall(header))
    return FileDiff(_name(header), notes, hunks, hunks.count("\n+"), hunks.count("\n-"))


def _name(header: str) -> str:
    found = next(filter(None, (pattern.search(header) for pattern in _NAMES)), None)
    if found and found["quote"]:  # git has written its bytes as C does
        escaped = codecs.decode(found["name"].encode(), "unicode_escape")
        return escaped.encode("latin-1").decode(errors="replace")
    return found["name"] if found else header.partition("\n")[0]
