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

    def configured_code(self) -> list[Path]:
        """Hooks and further configuration that the repository's own configuration points to."""
        hooks = [self.root / value for value in self._values("core", "hookspath")]
        included = (*self._values("include", "path"), *self._values("includeif", "path"))
        return hooks + [self.common_dir / value for value in included]

    def _values(self, section: str, key: str) -> Iterator[str]:
        config = self.common_dir / "config"
        current = ""
        for line in _text(config).splitlines() if config.is_file() else ():
            if match := _CONFIG_LINE.match(line):
                current = (match["section"] or current).lower()
                if (current, (match["key"] or "").lower()) == (section, key) and match["value"]:
                    yield match["value"].strip()


def is_bare(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and (folder / "objects").is_dir() and folder.name != ".git"


def _text(file: Path) -> str:
    with file.open("rb") as stream:
        return os.fsdecode(stream.read(2**20)).rstrip("\r\n")
