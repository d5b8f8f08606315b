"""Find the programs that the bridge itself runs, such as git, where no agent can plant one.

PATH belongs to the whole process, and so does the set of folders: one project's agent must not
choose another project's git either.
"""

import os
import shutil
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from imbridge.common.links import follow

# It only grows, since what was planted outlasts the setting that allowed it.
_writable: frozenset[Path] = frozenset()


def distrust(folders: Iterable[Path]) -> None:
    """Agents can write these, so no program is taken from them from now on."""
    global _writable
    _writable |= _real(folders)


def own_path(path: str | None = None, without: Path | None = None) -> str:
    """PATH, or `path`, less its relative entries and those that an agent can change."""
    return _own_path(_given_path() if path is None else path, without, _writable)


def find_program(name: str) -> str | None:
    """A name with a slash is the owner's own choice, and is taken as it is."""
    return _find(name, _given_path(), _writable)


def remembered_program(name: str) -> str | None:
    """Like `find_program`, but it looks only once, even if it finds nothing."""
    return _find_once(name, _given_path(), _writable)


def _given_path() -> str:
    return os.environ.get("PATH", os.defpath)


@lru_cache(maxsize=64)  # every run of git asks, and a real PATH is long
def _own_path(path: str, without: Path | None, writable: frozenset[Path]) -> str:
    writable |= _real([without] if without else [])
    folders = (folder for folder in path.split(os.pathsep) if folder.startswith("/"))
    kept = (folder for folder in folders if not _can_be_changed(folder, writable))
    return os.pathsep.join(kept) or os.devnull  # an empty PATH means the working folder


def _find(name: str, path: str, writable: frozenset[Path]) -> str | None:
    if "/" in name:
        return shutil.which(name)
    folders = _own_path(path, None, writable).split(os.pathsep)
    found = (shutil.which(name, path=folder) for folder in folders)
    return next((each for each in found if each and not _can_be_changed(each, writable)), None)


_find_once = lru_cache(maxsize=64)(_find)


def _can_be_changed(path: str, writable: frozenset[Path]) -> bool:
    """The file itself, or a folder or a link on the way to it."""
    steps = set[Path]()
    for step in (path, *Path(path).parents):
        real, links = follow(str(step))
        steps.update(map(Path, (real, *links)))
    return any(not writable.isdisjoint((step, *step.parents)) for step in steps)


def _real(folders: Iterable[Path]) -> set[Path]:
    return {Path(os.path.realpath(folder)) for folder in folders}
