"""The agents' own tools for reading, searching and changing files."""

import posixpath
import re

from imbridge.policy import reasons
from imbridge.policy.effects import EffectRecorder
from imbridge.policy.searching import like_ripgrep
from imbridge.ports.calls import Change, Read
from imbridge.ports.risk import Risk

_WILD = re.compile(r"[*?\[{(]")


def spellings(path: str, recorder: EffectRecorder) -> list[str]:
    """Agents differ over whether they trim a path and expand its `~`."""
    trimmed = re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: recorder.findings.places.home, path.strip())
    return list(dict.fromkeys([trimmed.removeprefix("file://"), path]))


def read(action: Read, recorder: EffectRecorder) -> None:
    for given in action.paths or (".",):
        for path in spellings(given, recorder):
            if action.glob:
                _check_glob(path, action.glob, recorder)
            if action.reach == "names":
                recorder.look(path)
            elif action.reach == "tree" and recorder.is_folder(path):
                enters = like_ripgrep(
                    recorder,
                    path,
                    _globs(action.glob),
                    hidden=True,
                    skips_ignored=action.skips_ignored,
                )
                recorder.read_tree(path, enters)
            else:
                recorder.read(path)


def _globs(glob: str | None) -> list[str]:
    """Some agents split the filter at spaces and commas."""
    if not glob:
        return []
    parts = [p for word in glob.split() for p in ([word] if "{" in word else word.split(","))]
    return [glob] if parts == [glob] else [part for part in (glob, *parts) if part[:1] != "!"]


def _check_glob(root: str, glob: str, recorder: EffectRecorder) -> None:
    for start in glob_starts(glob, recorder):
        recorder.look(posixpath.join(root, start))
    if may_climb(glob):
        recorder.note(Risk.UNKNOWN, reasons.reaches_outside(glob))


def glob_starts(glob: str, recorder: EffectRecorder) -> list[str]:
    """The part of it that is a plain path."""
    fixed, *wild = _WILD.split(glob, maxsplit=1)
    return spellings(posixpath.dirname(fixed) if wild else fixed, recorder)


def may_climb(glob: str) -> bool:
    """Whether it can match something that is not below its start."""
    fixed, *wild = _WILD.split(glob, maxsplit=1)
    return bool(wild and re.search(r"\.\.|[{,(|][/~]", glob[len(posixpath.dirname(fixed)) :]))


def write(change: Change, recorder: EffectRecorder) -> None:
    for path in spellings(change.path, recorder):
        if change.delete:
            recorder.delete(path, recursive=True)
        else:
            recorder.write(path)
    for target in spellings(change.move_to, recorder) if change.move_to else ():
        if recorder.exists(target) and recorder.resolve(target) != recorder.resolve(change.path):
            recorder.alter(target, reasons.overwrites, recursive=False, follows=False)
        if recorder.is_folder(change.path):
            recorder.note(Risk.UNKNOWN, reasons.edits(change.path))
        recorder.write(target)
        recorder.findings.moved.update(map(recorder.resolve, (change.path, target)))
