"""Bring a copy's commits to a branch in the owner's repository.

Only a pack crosses over, and git checks each object in it. A fetch would start git in the copy.
"""

import re
from dataclasses import dataclass, replace

from imbridge.ports.phrase import phrase
from imbridge.runner.workspace.changes import Changes, differences
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.files import discard, open_inside
from imbridge.runner.workspace.git import Git, commit_id, terminated
from imbridge.runner.workspace.naming import choose_name, drop_superseded
from imbridge.runner.workspace.objects import deliver_large_files
from imbridge.runner.workspace.own_work import OwnWork, find_own_work
from imbridge.runner.workspace.refs import base_ref, free_branch, set_ref
from imbridge.runner.workspace.settings import Settings
from imbridge.util.background import in_thread

_SIGNATURE = re.compile(rb"\ngpgsig(-sha256)? ")


@dataclass(frozen=True, slots=True)
class FileStat:
    """How many lines of one file were added and removed."""

    path: str
    insertions: int
    deletions: int


async def publish(copy: Copy, prefix: str, state: Changes) -> list[FileStat]:
    """Update the manifest, and return what the task has changed since its last delivery."""
    git, owner, part = copy.git(prefix), copy.owner(prefix), copy.manifest.parts[prefix]
    head = commit_id(state.head)
    work = await find_own_work(git, part, [head], head)
    was_on, part.checked_out = part.checked_out, state.branch
    if not part.tip or state.branch != (part.named if part.named_by_agent else copy.branch):
        replayed = work.base_is_made and not await differences(git, work.base, head)
        if not work.commits or (replayed and not part.tip):
            part.head = head  # the agent has only checked out or rebased other people's work
            copy.save()
            return []
    previous = part.tip if part.tip and await owner.has(part.tip) else None
    await transfer(copy, prefix, head, work)
    stats = await file_stats(
        owner, previous if previous and work.base == part.base else work.base, head
    )
    if previous and work.base != part.base:  # leave out what was told before
        news = await differences(owner, previous, head)
        stats = [stat for stat in stats if stat.path in news]
    await _note_unsigned(copy, prefix, work, previous)

    await choose_name(copy, prefix, was_on)
    branch, expected = await free_branch(owner, part, head, part.named)
    if work.base_is_made:
        await set_ref(owner, base_ref(copy.task_folder.name), work.base)
    if expected != head:
        part.moving_to = [expected, head]
        copy.save()
        await set_ref(owner, f"refs/heads/{branch}", head, expected)
    part.branch, part.tip, part.base, part.head, part.moving_to = branch, head, work.base, head, []
    await drop_superseded(copy, prefix)
    copy.save()
    return stats


async def transfer(copy: Copy, prefix: str, head: str, work: OwnWork) -> None:
    git, owner, part = copy.git(prefix), copy.owner(prefix), copy.manifest.parts[prefix]
    known = (part.tip, part.source, part.owners_head, *work.built_on)
    there = await owner.existing(filter(None, known))
    revisions = terminated([head, work.base, *(f"^{commit}" for commit in there)], "\n")
    name = str(git.scratch("pack").relative_to(copy.root))
    try:
        await git.save("pack", "pack-objects", "--revs", "--stdout", "-q", stdin=revisions)
        with open_inside(copy.root, name) as pack:
            await replace(owner, source=pack).run("unpack-objects", "--strict", "-q")
    finally:
        discard(copy.root, name)
    for store in (git.root / ".git", copy.store(prefix).folder):
        await in_thread(deliver_large_files, store, owner.repository)


async def _note_unsigned(copy: Copy, prefix: str, work: OwnWork, previous: str | None) -> None:
    owner, part = copy.owner(prefix), copy.manifest.parts[prefix]
    if not (await Settings.read(owner)).signs:
        return
    snapshots = [part.source] if part.source in work.built_on else []
    told = (f"^{commit}" for commit in (previous, part.owners_head) if commit)
    candidates = {*work.commits, *snapshots}
    listing = await owner.run(
        "rev-list",
        "--header",
        "--ignore-missing",
        "--stdin",
        stdin=terminated([*candidates, *told], "\n"),
    )
    headers = (commit.partition(b"\n\n")[0] for commit in listing.split(b"\0"))
    names = [h.partition(b"\n")[0].decode() for h in headers if not _SIGNATURE.search(h)]
    if unsigned := [name[:10] for name in names if name in candidates]:
        copy.notes.append(
            phrase(
                "The owner's git signs commits, but these are not signed: {commits}",
                commits=", ".join(unsigned),
            )
        )


async def file_stats(git: Git, old: str, new: str) -> list[FileStat]:
    options = ("-r", "-z", "--numstat", "--no-renames", "--ignore-submodules")
    rows = (line.split("\t", 2) for line in await git.fields("diff-tree", *options, old, new))
    # A binary file has "-" for both counts.
    return [
        FileStat(path, int(added.replace("-", "0")), int(removed.replace("-", "0")))
        for added, removed, path in rows
    ]
