"""The agents' own tools for reading, searching and changing files."""

import posixpath
import re

from imbridge.policy import reasons
from imbridge.policy.access import Access
from imbridge.policy.searching import like_ripgrep
from imbridge.ports.calls import Change, Read
from imbridge.ports.risk import Risk

_WILD = re.compile(r"[*?\[{(]")


def spellings(path: str, access: Access) -> list[str]:
    """Agents differ over whether they trim a path and expand its `~`."""
    trimmed = re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: access.survey.places.home, path.strip())
    return list(dict.fromkeys([trimmed.removeprefix("file://"), path]))


def read(action: Read, access: Access) -> None:
    for given in action.paths or (".",):
        for path in spellings(given, access):
            if action.glob:
                _check_glob(path, action.glob, access)
            if action.reach == "names":
                access.look(path)
            elif action.reach == "tree" and access.is_folder(path):
                enters = like_ripgrep(
                    access,
                    path,
                    _globs(action.glob),
                    hidden=True,
                    skips_ignored=action.skips_ignored,
                )
                access.read_tree(path, enters)
            else:
                access.read(path)


def _globs(glob: str | None) -> list[str]:
    """Some agents split the filter at spaces and commas."""
    if not glob:
        return []
    parts = [p for word in glob.split() for p in ([word] if "{" in word else word.split(","))]
    return [glob] if parts == [glob] else [part for part in (glob, *parts) if part[:1] != "!"]


def _check_glob(root: str, glob: str, access: Access) -> None:
    for start in glob_starts(glob, access):
        access.look(posixpath.join(root, start))
    if may_climb(glob):
        access.note(Risk.UNKNOWN, reasons.reaches_outside(glob))


def glob_starts(glob: str, access: Access) -> list[str]:
    """The part of it that is a plain path."""
    fixed, *wild = _WILD.split(glob, maxsplit=1)
    return spellings(posixpath.dirname(fixed) if wild else fixed, access)


def may_climb(glob: str) -> bool:
    """Whether it can match something that is not below its start."""
    fixed, *wild = _WILD.split(glob, maxsplit=1)
    return bool(wild and re.search(r"\.\.|[{,(|][/~]", glob[len(posixpath.dirname(fixed)) :]))


def write(change: Change, access: Access) -> None:
    for path in spellings(change.path, access):
        if change.delete:
            access.delete(path, recursive=True)
        else:
            access.write(path)
    for target in spellings(change.move_to, access) if change.move_to else ():
        if access.exists(target) and access.resolve(target) != access.resolve(change.path):
            access.alter(target, reasons.overwrites, recursive=False, follows=False)
        if access.is_folder(change.path):
            access.note(Risk.UNKNOWN, reasons.edits(change.path))
        access.write(target)
        access.survey.moved.update(map(access.resolve, (change.path, target)))
