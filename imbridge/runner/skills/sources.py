"""The two places that skills come from. Neither is a task's copy."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Protocol

from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.repository import Repository
from imbridge.runner.workspace.git import OwnerGit, terminated

KINDS = ("skills", "skill", "commands", "command", "prompts", "agents", "agent")

_MOST_ENTRIES = 20_000
_DEEPEST = 8
_DOCUMENTS = (".md", ".toml")


@dataclass(frozen=True, slots=True)
class SourceFile:
    """One file in a source of skills."""

    path: PurePosixPath  # begins with one of `KINDS`
    size: int
    executable: bool
    key: str  # by which its source finds it


class Source(Protocol):
    """A place from which skills are listed and read."""

    async def entries(self) -> list[SourceFile]: ...

    async def read(self, entries: Sequence[SourceFile]) -> list[bytes]: ...


@dataclass(frozen=True, slots=True)
class OwnersFolder:
    """Such as `~/.claude`."""

    folder: Path

    async def entries(self) -> list[SourceFile]:
        found = (e for kind in KINDS for e in self._below(self.folder / kind, None))
        return await asyncio.to_thread(lambda: list(islice(found, _MOST_ENTRIES)))

    async def read(self, entries: Sequence[SourceFile]) -> list[bytes]:
        try:
            return await asyncio.to_thread(lambda: [Path(e.key).read_bytes() for e in entries])
        except OSError as error:
            raise Problem(
                phrase(
                    "`{path}` cannot be read: {error}", path=error.filename, error=error.strerror
                )
            ) from error

    def _below(self, folder: Path, skill: Path | None) -> Iterator[SourceFile]:
        """Owners link skills in from elsewhere. Inside one, a link must not lead to a secret."""
        if len(folder.relative_to(self.folder).parts) > _DEEPEST:
            return
        with suppress(OSError):
            if not skill and (folder / "SKILL.md").is_file():
                skill = folder.resolve()
            for path in sorted(folder.iterdir()):
                if path.name.startswith(".") or path.name in ("node_modules", "__pycache__"):
                    continue
                real = Path(os.path.realpath(path))
                if real.is_dir() and not (skill and path.is_symlink()):
                    yield from self._below(path, skill)
                elif real.is_file() and _may_follow(path, real, skill):
                    name = PurePosixPath(path.relative_to(self.folder))
                    yield SourceFile(name, real.stat().st_size, os.access(real, os.X_OK), str(real))


def _may_follow(path: Path, real: Path, skill: Path | None) -> bool:
    if skill:
        return real.suffix == ".md" or not path.is_symlink()
    return real.suffix == path.suffix and real.suffix in _DOCUMENTS


@dataclass(frozen=True, slots=True)
class CommittedFolder:
    """Such as `.claude`, in the last commit of the owner's checkout. Links are left out."""

    repository: Repository
    folder: PurePosixPath

    @property
    def _git(self) -> OwnerGit:
        return OwnerGit(
            self.repository, env={"GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}
        )

    async def entries(self) -> list[SourceFile]:
        folders = (f"{self.folder / kind}/" for kind in KINDS)
        listed = await self._git.attempt("ls-tree", "-r", "-l", "-z", "HEAD", "--", *folders)
        found = []
        for line in os.fsdecode(listed.output).split("\0")[:-1][:_MOST_ENTRIES]:
            about, _, name = line.partition("\t")
            mode, _, blob, size = about.split()
            path = PurePosixPath(name).relative_to(self.folder)
            is_hidden = any(part.startswith(".") for part in path.parts)  # or is `..`
            if mode.startswith("100") and size.isdigit() and not is_hidden:
                found.append(SourceFile(path, int(size), mode == "100755", blob))
        return found

    async def read(self, entries: Sequence[SourceFile]) -> list[bytes]:
        if not entries:
            return []
        keys = terminated((entry.key for entry in entries), "\n")
        output = await self._git.run("cat-file", "--batch", stdin=keys)
        contents, end = [], 0
        for entry in entries:
            start = output.index(b"\n", end) + 1
            contents.append(output[start : start + entry.size])
            end = start + entry.size + 1
        return contents
