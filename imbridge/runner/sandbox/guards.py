"""Files in writable folders that the owner's own tools would later execute."""

import fcntl
import logging
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from imbridge.plugins.manifests import all_manifests

log = logging.getLogger(__name__)

_GIT_CODE = ("hooks", "config", "config.worktree", "commondir")  # the last redirects the others


def settings_folders() -> list[str]:
    return [name for manifest in all_manifests() for name in manifest.settings_folders]


def project_settings() -> list[str]:
    others = (name for manifest in all_manifests() for name in manifest.project_settings)
    return [*settings_folders(), *others]


def git_directories(git_dir: Path) -> Iterator[Path]:
    """It, and those of its submodules and linked worktrees."""
    yield git_dir
    for group in ("modules", "worktrees"):
        for folder, below, files in os.walk(git_dir / group):
            if "HEAD" in files and Path(folder) != git_dir / group:
                below.clear()
                yield from git_directories(Path(folder))


def git_code(git_dirs: Iterable[Path]) -> list[Path]:
    return [git_dir / name for git_dir in git_dirs for name in _GIT_CODE]


class Guards:
    """Covers what a mount cannot: only what exists, and is no link, can be made read-only."""

    def __init__(self) -> None:
        self._placeholders: dict[Path, int] = {}
        self._watched: dict[Path, str | None] = {}  # a link's target, or None for "missing"
        self._programs = 0

    def program_started(self) -> None:
        self._programs += 1

    def program_ended(self) -> None:
        """A program has ended. Once none is left, what changes is the owner's doing."""
        self._programs -= 1
        if self._programs:
            self._restore()
        else:
            self.release()

    def reserve(self, folder: Path) -> None:
        """Hold a missing folder's place with an empty one, which git does not show.

        The sticky bit marks it as ours even after a crash, and a shared lock as still needed.
        """
        if folder in self._placeholders:
            return
        with suppress(OSError):
            folder.mkdir(mode=stat.S_ISVTX | 0o755)
        with suppress(OSError):
            if folder.lstat().st_mode & stat.S_ISVTX:
                handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                self._placeholders[folder] = handle
                fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def watch(self, paths: Iterable[Path]) -> None:
        """Note the links among them, and those that are missing, to be put back as they are."""
        for path in paths:
            if path.is_symlink():
                self._watched.setdefault(path, str(path.readlink()))
            elif not path.exists():
                self._watched.setdefault(path, None)

    def _restore(self) -> None:
        for path, target in self._watched.items():
            with suppress(OSError):
                now = str(path.readlink()) if path.is_symlink() else path.exists() or None
                if now == target or os.path.realpath(path.parent) != str(path.parent):
                    continue
                if now:
                    aside = path.with_name(f"{path.name}.refused-{os.urandom(4).hex()}")
                    path.rename(aside)
                    log.warning("%s appeared while a sandbox ran, and is now %s", path, aside.name)
                if target:
                    path.symlink_to(target)

    def release(self) -> None:
        self._restore()
        self._watched.clear()
        while self._placeholders:
            folder, handle = self._placeholders.popitem()
            with suppress(OSError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                folder.rmdir()
            os.close(handle)
