"""A task's own copy of the owner's repository."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Launcher
from imbridge.ports.work import Delivery, Synced
from imbridge.runner.workspace import leftovers
from imbridge.runner.workspace.applying import apply_task
from imbridge.runner.workspace.changes import Changes, check_amount
from imbridge.runner.workspace.committing import commit_id, commit_work
from imbridge.runner.workspace.copy import Copy, unpin
from imbridge.runner.workspace.files import discard, empty
from imbridge.runner.workspace.filling import fill, update
from imbridge.runner.workspace.git import shown
from imbridge.runner.workspace.publishing import FileStat, publish
from imbridge.runner.workspace.record import Record
from imbridge.runner.workspace.syncing import sync

_SCRATCH_INDEX = ".git/imbridge-index"


class Worktree:
    """Implements `Workspace`."""

    isolated = True

    def __init__(self, project: Path, task_folder: Path, folders: Folders) -> None:
        self.folders = folders
        self._project = project
        self._task_folder = task_folder
        self._lock = asyncio.Lock()

    async def prepare(self, launcher: Launcher) -> None:
        async with self._open(launcher) as copy:
            await fill(copy)

    async def refresh(self, launcher: Launcher) -> None:
        async with self._open(launcher) as copy:
            await (update(copy) if copy.record.ready else fill(copy))

    async def deliver(self, launcher: Launcher, summary: str) -> Delivery | None:
        async with self._open(launcher) as copy:
            with copy.saying_where():
                return await _deliver(copy, summary) if copy.record.ready else None

    async def diff(self, launcher: Launcher) -> bytes:
        async with self._open(launcher) as copy:
            await fill(copy)
            return b"".join([await _patch(copy, prefix) for prefix in copy.present()])

    async def sync(self, launcher: Launcher) -> Synced:
        async with self._open(launcher) as copy:
            await fill(copy)
            return await sync(copy)

    async def apply(self) -> tuple[str, ...]:
        async with self._lock:
            return await apply_task(self._task_folder)

    async def remove(self, launcher: Launcher) -> bool:
        async with self._open(launcher) as copy:
            record = copy.record
            if record.ready and await _holds_work(copy):
                return False
            record.ready = False
            copy.save()
            await asyncio.to_thread(empty, copy.root)
            # A delivered branch may name a submodule's commit that nothing else holds.
            await unpin(copy.task_folder, record, [""] if record.delivered else record.parts)
            return True

    @asynccontextmanager
    async def _open(self, launcher: Launcher) -> AsyncIterator[Copy]:
        async with self._lock:
            try:
                record = Record.load(self._task_folder) or Record(str(self._project))
                yield Copy(self._task_folder, self.folders.workspace, record, launcher)
            except OSError as error:
                raise Problem(
                    phrase("The task's copy cannot be used: {error}", error=error)
                ) from error


async def _deliver(copy: Copy, summary: str) -> Delivery | None:
    stats: list[FileStat] = []
    secrets: list[str] = []
    repositories: list[str] = []
    branch = None
    for prefix in reversed(copy.present()):  # a submodule first, for its parent to record
        git, part = copy.git(prefix), copy.record.parts[prefix]
        state = await commit_work(git, part, summary)
        secrets += _under(prefix, state.secrets)
        repositories += _under(prefix, state.repositories)
        if state.head != part.head:
            tip = part.tip
            own = await publish(git, copy.owner(prefix), part, state, copy.branch)
            copy.save()
            stats += (replace(stat, path=prefix + stat.path) for stat in own)
            branch = part.branch if part.tip != tip else branch
    if not (branch and stats):
        return None
    return Delivery(
        branch,
        shown(stat.path for stat in stats),
        sum(stat.insertions for stat in stats),
        sum(stat.deletions for stat in stats),
        shown(secrets),
        shown(repositories),
    )


async def _patch(copy: Copy, prefix: str) -> bytes:
    git, part = copy.git(prefix), copy.record.parts[prefix]
    changes = await Changes.read(git)
    check_amount(git.root, changes.untracked)
    discard(copy.root, f"{prefix}{_SCRATCH_INDEX}.lock")  # left if the last one was stopped
    tree = await changes.tree(git, git.root / _SCRATCH_INDEX)
    merging = ["MERGE_HEAD"] if (git.root / ".git/MERGE_HEAD").exists() else []
    base = commit_id(await git.find("merge-base", part.source, "HEAD", *merging))
    return await git.run(
        *("diff-tree", "-r", "--patch", "--binary", "--no-renames", "--ignore-submodules"),
        *(f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}", base, tree),
    )


async def _holds_work(copy: Copy) -> bool:
    carried = copy.carried.load()
    try:
        for prefix in copy.present():
            git, part = copy.git(prefix), copy.record.parts[prefix]
            own = {path.removeprefix(prefix): stamp for path, stamp in carried.items()}
            nested = [inner.removeprefix(prefix) for inner in copy.record.parts]
            if (
                await leftovers.has_loose_files(git, part, own, nested)
                or await leftovers.has_loose_commits(git, part)
                or leftovers.has_loose_large_files(git, copy.owner(prefix).repository)
            ):
                return True
    except Problem:
        return True  # what cannot be checked is kept
    return False


def _under(prefix: str, paths: Iterable[str]) -> list[str]:
    return [prefix + path for path in paths]
