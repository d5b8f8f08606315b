"""Where a git repository keeps its parts, found without running git."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_CONFIG_LINE = re.compile(r'\s*(?:\[(?P<section>[\w.-]+)|(?P<key>\w+)\s*=\s*"?(?P<value>[^"]*))')
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@dataclass(frozen=True, slots=True)
class Repository:
    """The folders of one git repository."""

    root: Path
    git_dir: Path  # has HEAD and the index
    common_dir: Path  # has objects, refs and configuration; differs in a linked worktree

    @classmethod
    def at(cls, root: Path) -> "Repository | None":
        git_dir = root / ".git"
        try:
            if git_dir.is_file():
                git_dir = root / _text(git_dir).removeprefix("gitdir: ")
            if not (git_dir / "HEAD").is_file():
                return None
            pointer = git_dir / "commondir"
            common_dir = git_dir / _text(pointer) if pointer.is_file() else git_dir
            return cls(root, git_dir.resolve(), common_dir.resolve())
        except (OSError, ValueError, RuntimeError):
            return None

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        folder = folder.resolve()
        return next(filter(None, map(cls.at, (folder, *folder.parents))), None)

    def unfinished_operation(self) -> str | None:
        marks = _OPERATIONS.items()
        return next((name for mark, name in marks if (self.git_dir / mark).exists()), None)

    def head_before_rebase(self) -> str | None:
        files = (self.git_dir / folder / "orig-head" for folder in ("rebase-merge", "rebase-apply"))
        return next((_text(file) for file in files if file.is_file()), None)

    def local_remotes(self) -> list[Path]:
        urls = (*self._values("remote", "url"), *self._values("remote", "pushurl"))
        paths = (self.root / url.removeprefix("file://") for url in urls)
        return [Path(os.path.normpath(path)) for path in paths if os.path.isdir(path)]  # noqa: PTH112

    def borrowed_objects(self) -> list[Path]:
        listing = self.common_dir / "objects/info/alternates"
        lines = _text(listing).splitlines() if listing.is_file() else []
        return [self.common_dir / "objects" / line for line in lines]

    def _values(self, section: str, key: str) -> Iterator[str]:
        entries = config_entries(self.common_dir / "config")
        return (value for *name, value in entries if name == [section, key])


def config_entries(file: Path) -> Iterator[tuple[str, str, str]]:
    """The section, key and value of each, without subsections."""
    section = ""
    for line in _text(file).splitlines() if os.path.isfile(file) else ():  # noqa: PTH113
        if match := _CONFIG_LINE.match(line):
            section = (match["section"] or section).lower()
            if match["value"]:
                yield section, match["key"].lower(), match["value"].strip()


def is_bare(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and (folder / "objects").is_dir() and folder.name != ".git"


def _text(file: Path) -> str:
    with file.open("rb") as stream:
        return os.fsdecode(stream.read(2**20)).rstrip("\r\n")
