"""The folders on PATH, where a file can stand in for a program that the policy knows."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from imbridge.policy.disk import Disk


def program_folders(environ: Mapping[str, str]) -> tuple[Path, ...]:
    """An empty entry means the working folder, and bash expands a `~`."""
    entries = environ.get("PATH", os.defpath).split(os.pathsep)
    return tuple(Path(os.path.expanduser(entry)) for entry in entries)  # noqa: PTH111


class SearchPath:
    """The folders in which the shell looks for a program."""

    def __init__(self, folders: tuple[Path, ...], disk: Disk) -> None:
        self._disk = disk
        self._absolute = [str(folder) for folder in folders if folder.is_absolute()]
        self._relative = [folder for folder in folders if not folder.is_absolute()]

    @cached_property
    def _resolved(self) -> list[str]:
        return [*map(self._disk.resolve, self._absolute)]

    def candidates(self, name: str, cwd: str) -> Iterator[str]:
        """Each file that could be run for that name. The sandbox may hide the first."""
        relative = (self._disk.resolve(f"{cwd}/{folder}") for folder in self._relative)
        for path in (f"{folder}/{name}" for folder in (*self._resolved, *relative)):
            if self._disk.has(path) and not self._disk.is_folder(path):
                yield path

    def would_find(self, real: str) -> bool:
        """Whether a file there could be run in the place of a program."""
        folder, name = posixpath.split(real)
        if folder in self._resolved:
            return True
        ends = ("".join(f"/{p}" for p in each.parts if p != "..") for each in self._relative)
        # With `.` on PATH that is any file, so there only a program's own name counts.
        return any(folder.endswith(end) if end else self._is_program(name) for end in ends)

    def _is_program(self, name: str) -> bool:
        return any(os.access(f"{folder}/{name}", os.X_OK) for folder in self._absolute)
