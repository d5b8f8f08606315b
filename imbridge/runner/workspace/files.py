"""File operations that git does not do for a copy."""

import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path


def stamps(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """For each path that exists, a mark that changes with the file and that `carry` keeps."""
    found = {}
    for path in paths:
        with suppress(OSError):
            info = os.lstat(f"{root}/{path}")
            size = 0 if stat.S_ISLNK(info.st_mode) else info.st_size  # see `inward_link`
            found[path] = f"{info.st_mode} {size} {info.st_mtime_ns}"
    return found


def inward_link(link: Path, project: Path) -> str | None:
    """The relative form of an absolute link into the project, which would lead out of a copy."""
    if not link.is_symlink() or not (target := link.readlink()).is_absolute():
        return None
    for spelling in (Path(os.path.normpath(target)), Path(os.path.realpath(target))):
        if spelling.is_relative_to(project):
            return os.path.relpath(spelling, link.parent)
    return None


def is_direct(root: Path, path: str) -> bool:
    """Whether no link lies on the way from `root`, which is resolved, to `path`."""
    folder = (root / path).parent
    return os.path.realpath(folder) == str(folder)


def carry(project: Path, copy: Path, paths: Iterable[str]) -> None:
    """Copy files that are in no commit, into a copy that no agent has worked in."""
    for path in paths:
        source, target = project / path, copy / path
        if not is_direct(copy, path) or os.path.lexists(target):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # the owner is at work
            if relative := inward_link(source, project):
                target.symlink_to(relative)
                shutil.copystat(source, target, follow_symlinks=False)
            else:
                shutil.copy2(source, target, follow_symlinks=False)


def drop_outdated(copy: Path, carried: Mapping[str, str], wanted: Mapping[str, str]) -> None:
    for path, stamp in carried.items():
        if wanted.get(path) != stamp and is_direct(copy, path):
            (copy / path).unlink(missing_ok=True)


def empty(folder: Path) -> None:
    """Keep the folder itself, which may be mounted in a sandbox."""
    for parent, below, _ in os.walk(folder):
        for path in (Path(parent, name) for name in below):
            if not os.access(path, os.R_OK | os.W_OK | os.X_OK) and not path.is_symlink():
                path.chmod(stat.S_IRWXU)  # some tools leave read-only folders
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
