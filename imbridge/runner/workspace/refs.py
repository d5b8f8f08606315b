"""The refs that the bridge keeps for a task in the owner's repository."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from imbridge.runner.repository import Repository
from imbridge.runner.workspace.git import OwnerGit
from imbridge.runner.workspace.locks import clear_locks
from imbridge.runner.workspace.manifest import Manifest, RepositoryState


def borrowed_ref(task: str) -> str:
    """Kept `git gc` from the objects that a copy of version 1 borrowed."""
    return f"refs/imbridge/base/{task}"


def base_ref(task: str) -> str:
    """Keeps a base that is no ancestor of the task's branch, for `imbridge apply`."""
    return f"refs/imbridge/since/{task}"


def undone_ref(task: str, commit: str) -> str:
    """Keeps what `undo` took back. The bridge never deletes it."""
    return f"refs/imbridge/undone/{task}/{commit[:12]}"


def task_ref(task: str, name: str) -> str:
    """Keeps what was fetched or pushed for a task. With no `name`, it begins them all."""
    return f"refs/imbridge/remote/{task}/{name}"


async def set_ref(owner: OwnerGit, ref: str, *values: str) -> None:
    await clear_locks(owner.repository.common_dir, [f"{ref}.lock"])
    await owner.run("update-ref", "--create-reflog", "-m", "imbridge: deliver", ref, *values)


async def delete_ref(manifest: Manifest, prefixes: Iterable[str], ref: str) -> None:
    """If it ends with a slash, all below it."""
    for prefix in prefixes:
        if repository := Repository.at(Path(manifest.project, prefix)):
            owner = OwnerGit(repository)
            if orders := await owner.run("for-each-ref", "--format=delete %(refname)", ref):
                await owner.run("update-ref", "--stdin", stdin=orders)


async def branches(owner: OwnerGit, pattern: str) -> dict[str, tuple[str, bool]]:
    """Each one's commit, and whether it is checked out."""
    listing = await owner.text(
        *("for-each-ref", "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)"),
        f"refs/heads/{pattern}",
    )
    rows = (f"{line} ".split(" ", 2) for line in listing.split("\n") if line)
    return {branch: (commit, bool(folder.strip())) for branch, commit, folder in rows}


async def free_branch(
    owner: OwnerGit, part: RepositoryState, head: str, name: str
) -> tuple[str, str]:
    """A name and where it stands. One that the owner has checked out or moved is theirs now."""
    present = await branches(owner, f"{name}*")
    ours = (part.tip, *part.moving_to, head, part.earlier_branches.get(name))
    free = (None, *((commit, False) for commit in ours))
    branch = next(n for n in _names(part.branch, name) if present.get(n) in free)
    return branch, present[branch][0] if branch in present else ""


def _names(current: str | None, name: str) -> Iterator[str]:
    yield current or name
    yield from (f"{name}-{number}" for number in itertools.count(2))
