"""What a task has on this machine's disk."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from imbridge.ports.phrase import Problem
from imbridge.runner.workspace.manifest import Manifest


@dataclass(frozen=True, slots=True)
class OnDisk:
    """A task's repository, copy and branch, as found on disk."""

    repository: str | None  # the owner's
    copy: str | None
    branch: str | None

    @classmethod
    def read(cls, task_folder: Path) -> "OnDisk":
        with suppress(Problem):
            if record := Manifest.load(task_folder):
                copy = str(task_folder / "workspace") if record.ready else None
                branch = next(filter(None, (part.branch for part in record.parts.values())), None)
                return cls(record.project, copy, branch)
        return cls(None, None, None)


def size_on_disk(folder: Path) -> int:
    """What removing it would free, so without the git objects that it shares with the owner."""
    total = 0
    names: dict[int, int] = {}
    for parent, _, files in os.walk(folder):
        for name in (".", *files):
            with suppress(OSError):
                info = os.lstat(f"{parent}/{name}")
                if name != "." and info.st_nlink > 1:
                    names[info.st_ino] = names.get(info.st_ino, 0) + 1
                    if names[info.st_ino] < info.st_nlink:
                        continue
                total += info.st_blocks * 512
    return total
