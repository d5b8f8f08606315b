"""Bring a copy's commits to a branch in the owner's repository.

Only a pack crosses over, and git checks each object in it. A fetch would start git in the copy.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from imbridge.runner.workspace.changes import Changes, differences
from imbridge.runner.workspace.committing import commit_id
from imbridge.runner.workspace.git import CopyGit, OwnerGit, terminated
from imbridge.runner.workspace.record import Part


@dataclass(frozen=True, slots=True)
class FileStat:
    path: str
    insertions: int
    deletions: int


async def publish(
    copy: CopyGit, owner: OwnerGit, part: Part, state: Changes, name: str
) -> list[FileStat]:
    """Update `part`, and return what the task has changed since its last delivery."""
    head = commit_id(state.head)
    if (not part.tip or state.branch != name) and await _is_owners(owner, head):
        # The agent has only checked out something to look at.
        part.head = head
        return []
    previous = part.tip if part.tip and await owner.has(part.tip) else None
    wanted = [head, f"^{part.source}", *([f"^{previous}"] if previous else [])]
    pack = await copy.run(
        "pack-objects", "--revs", "--stdout", "-q", stdin=terminated(wanted, "\n")
    )
    await owner.run("unpack-objects", "--strict", "-q", stdin=pack)

    base = commit_id(await owner.find("merge-base", part.source, head))
    stats = await _stats(owner, previous if previous and base == part.base else base, head)
    if previous and base != part.base:  # leave out what a sync brought, and what was told before
        news = await differences(owner, previous, head)
        stats = [stat for stat in stats if stat.path in news]
    if part.tip or base != head:
        part.branch = await _move_branch(owner, part, head, name)
        part.tip, part.base = head, base
    part.head = head
    return stats


async def _is_owners(owner: OwnerGit, head: str) -> bool:
    holders = await owner.find("for-each-ref", "--format=%(refname)", "--contains", head) or ""
    return any(not ref.startswith("refs/heads/imbridge/") for ref in holders.split("\n") if ref)


async def _move_branch(owner: OwnerGit, part: Part, head: str, name: str) -> str:
    """A branch that the owner has checked out or moved is theirs now, and the next name is used."""
    listing = await owner.text(
        "for-each-ref", "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)", "refs/heads"
    )
    rows = (f"{line} ".split(" ", 2) for line in listing.split("\n") if line)
    branches = {branch: (commit, bool(folder.strip())) for branch, commit, folder in rows}
    free = (None, (part.tip, False), (head, False))
    branch = next(n for n in _names(part.branch, name) if branches.get(n) in free)
    expected = branches[branch][0] if branch in branches else ""
    reason = ("--create-reflog", "-m", "imbridge: deliver")
    await owner.run("update-ref", *reason, f"refs/heads/{branch}", head, expected)
    return branch


def _names(current: str | None, name: str) -> Iterator[str]:
    yield current or name
    yield from (f"{name}-{number}" for number in itertools.count(2))


async def _stats(owner: OwnerGit, old: str, new: str) -> list[FileStat]:
    options = ("-r", "-z", "--numstat", "--no-renames", "--ignore-submodules")
    rows = (line.split("\t", 2) for line in await owner.fields("diff-tree", *options, old, new))
    # A binary file has "-" for both counts.
    return [
        FileStat(path, int(added.replace("-", "0")), int(removed.replace("-", "0")))
        for added, removed, path in rows
    ]
