"""The places that a task's calls are judged against."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

TMP = "/tmp"


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")


@dataclass(frozen=True, slots=True)
class CopyMount:
    """In the sandbox a task's copy stands in the place of the owner's folder.

    Environments, editable installs and version managers know a project by that path. The copy's
    own path is a link to it there. All paths here are resolved.
    """

    copy: str
    original: str
    kept: tuple[str, ...] = ()  # inside `original`, and still the owner's own
    root: str = ""  # a path to the file system that has the task's overlays

    def replaces(self, path: str) -> bool:
        return is_within(path, self.original) and not any(is_within(path, k) for k in self.kept)

    def on_disk(self, path: str) -> str:
        return self.copy + path[len(self.original) :] if self.replaces(path) else path

    def in_sandbox(self, path: str) -> str:
        return self.original + path[len(self.copy) :] if is_within(path, self.copy) else path


@dataclass(frozen=True, slots=True)
class Containment:
    """What a command can reach at level `contained`, besides the copy and the attachments."""

    tmp: Path  # the folder on this machine that is the task's /tmp
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    # Caches and environments, where commands can make links: by path, where this process finds it.
    substitutes: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Scope:
    """Where these overlap, the one nearest to a path decides."""

    workspace: Path
    account_home: Path
    own_files: tuple[Path, ...]  # the bridge's: forbidden
    readable: tuple[Path, ...] = ()  # outside the workspace yet free to read: the attachments
    copy: Path | None = None  # the top of the task's copy, of which `workspace` may be a folder
    mount: CopyMount | None = None
    program_folders: tuple[Path, ...] = ()  # those on PATH, relative ones too
    moved_stores: tuple[Path, ...] = ()  # credential stores that a variable has moved
    containment: Containment | None = None  # only if the sandbox is one of level `contained`
    private_tmp: bool = False  # the sandbox has a /tmp of its own
