"""A task's copy, as one operation on it sees it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Launcher
from imbridge.runner.repository import Repository
from imbridge.runner.workspace.files import carry, drop_outdated
from imbridge.runner.workspace.git import CopyGit, OwnerGit
from imbridge.runner.workspace.record import Notes, Record
from imbridge.runner.workspace.survey import Survey, owner_git


@dataclass(frozen=True, slots=True)
class Copy:
    task_folder: Path
    root: Path
    record: Record
    launcher: Launcher

    @property
    def project(self) -> Path:
        return Path(self.record.project)

    @property
    def branch(self) -> str:
        return f"imbridge/{self.task_folder.name}"

    @property
    def carried(self) -> Notes:
        return Notes(self.task_folder / "carried.json")

    def present(self) -> list[str]:
        """The prefixes of its repositories, without those that the agent has deleted."""
        return [p for p in self.record.parts if not p or (self.root / p / ".git").exists()]

    def git(self, prefix: str) -> CopyGit:
        return CopyGit(self.launcher, self.root / prefix)

    def owner(self, prefix: str) -> OwnerGit:
        return owner_git(self.project / prefix)

    def save(self) -> None:
        self.record.save(self.task_folder)

    @contextmanager
    def saying_where(self) -> Iterator[None]:
        """Around whatever commits."""
        try:
            yield
        except Problem as problem:
            raise Problem(
                phrase(
                    "The work is not on a branch yet. It is kept in `{path}`. {reason}",
                    path=self.root,
                    reason=problem.reason,
                )
            ) from problem

    @asynccontextmanager
    async def carrying(self, surveys: Iterable[Survey]) -> AsyncIterator[list[str]]:
        """Update the files that are in no commit, around a change to those that are.

        A file may pass from one kind to the other. Afterwards the list names all that changed.
        """
        carried = await asyncio.to_thread(self.carried.load)
        wanted = {path: stamp for source in surveys for path, stamp in source.carried.items()}
        changed = await asyncio.to_thread(drop_outdated, self.root, carried, wanted)
        yield changed
        if wanted != carried:
            fresh = [path for path, stamp in wanted.items() if carried.get(path) != stamp]
            changed += await asyncio.to_thread(carry, self.project, self.root, fresh)
            await asyncio.to_thread(self.carried.save, wanted)

    async def pin(self, prefix: str, commit: str) -> None:
        """The copy borrows the owner's objects, which their `git gc` must therefore keep."""
        await self.owner(prefix).run("update-ref", _pin(self.task_folder), commit)


async def unpin(task_folder: Path, record: Record, prefixes: Iterable[str]) -> None:
    for prefix in prefixes:
        if repository := Repository.at(Path(record.project, prefix)):
            await OwnerGit(repository).run("update-ref", "-d", _pin(task_folder))


def _pin(task_folder: Path) -> str:
    return f"refs/imbridge/base/{task_folder.name}"
