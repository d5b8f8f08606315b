"""A task's copy, as one operation on it sees it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from imbridge.ports.process import Launcher
from imbridge.runner.repository import Repository
from imbridge.runner.workspace.git import CopyGit, OwnerGit
from imbridge.runner.workspace.record import Notes, Record
from imbridge.runner.workspace.survey import owner_git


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

    async def pin(self, prefix: str, commit: str) -> None:
        """The copy borrows the owner's objects, which their `git gc` must therefore keep."""
        await self.owner(prefix).run("update-ref", self._pin, commit)

    async def unpin(self, prefixes: Iterable[str]) -> None:
        for prefix in prefixes:
            if Repository.at(self.project / prefix):
                await self.owner(prefix).run("update-ref", "-d", self._pin)

    @property
    def _pin(self) -> str:
        return f"refs/imbridge/base/{self.task_folder.name}"
