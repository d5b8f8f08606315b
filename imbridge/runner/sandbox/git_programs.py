"""What the owner's own git would run or obey in a project's folder, by all of its settings."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from imbridge.runner.repository import Repository, config_entries

_DEEPEST_INCLUDE = 10  # as in git
_RUN_PROGRAMS = ("core", "credential", "diff", "difftool", "filter", "gpg", "merge", "mergetool")


@dataclass(frozen=True, slots=True)
class GitPrograms:
    """The hooks and other files that the owner's git runs or obeys."""

    hook_folders: list[Path]
    files: list[Path]  # hooks, filters, drivers and included settings

    @classmethod
    def of(cls, repository: Repository, account: Path, environ: Mapping[str, str]) -> "GitPrograms":
        """Conditions on includes are taken as met."""
        config = Path(environ.get("XDG_CONFIG_HOME") or account / ".config")
        moved = (environ.get(f"GIT_CONFIG_{scope}") for scope in ("SYSTEM", "GLOBAL"))
        sources = [Path("/etc/gitconfig"), config / "git/config", account / ".gitconfig"]
        sources += (*map(Path, filter(None, moved)), repository.common_dir / "config")
        sources.append(repository.git_dir / "config.worktree")
        folders, files = [repository.common_dir / "hooks"], []
        for source in sources:
            for section, key, value in _entries(source, account, _DEEPEST_INCLUDE):
                if (section, key) == ("core", "hookspath"):
                    folders.append(_path(value, repository.root, account))
                elif section == "include":
                    files.append(Path(value))
                elif section in _RUN_PROGRAMS:
                    named = (repository.root / word for word in re.findall(r"[^\s'!;&|]+", value))
                    files += filter(os.path.isfile, named)
        folders += [folder.parent for folder in folders if folder.name == "_"]  # husky's real ones
        for folder in folders:
            with suppress(OSError):
                files += filter(Path.is_symlink, folder.iterdir())
        return cls([folder for folder in folders if folder != repository.root], files)


def _entries(file: Path, account: Path, depth: int) -> Iterator[tuple[str, str, str]]:
    with suppress(OSError):
        for section, key, value in config_entries(file):
            if section in ("include", "includeif") and depth:
                yield "include", key, str(included := _path(value, file.parent, account))
                yield from _entries(included, account, depth - 1)
            else:
                yield section, key, value


def _path(value: str, beside: Path, account: Path) -> Path:
    return account / value.removeprefix("~/") if value.startswith("~/") else beside / value
