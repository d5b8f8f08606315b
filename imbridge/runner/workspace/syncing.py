"""Merge what the owner has changed into a copy that is in use."""

import os

from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.work import Synced
from imbridge.runner.workspace.changes import ABSENT, Changes, differences
from imbridge.runner.workspace.committing import commit_work, unresolved, withhold_generated
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.files import carry, discard
from imbridge.runner.workspace.generated import steps_to
from imbridge.runner.workspace.git import CopyGit, commit_id, failure, listed, shown
from imbridge.runner.workspace.locks import clear_locks, locks_in
from imbridge.runner.workspace.populate import take_environments
from imbridge.runner.workspace.publishing import publish
from imbridge.runner.workspace.scan import Scan, refuse_unfinished
from imbridge.runner.workspace.snapshot import snapshot
from imbridge.util.background import in_thread


async def sync(copy: Copy) -> Synced:
    """The next delivery concludes a merge that is left with conflicts."""
    statuses, parts = await copy.quick_status(), copy.manifest.parts
    conflicts: list[str] = []
    for prefix, changes in statuses.items():
        conflicts += (prefix + path for path in await unresolved(copy.git(prefix), changes))
    if conflicts:
        return Synced((), shown(conflicts))

    scans = [source for source in await copy.scan() if source.prefix in statuses]
    for source in scans:
        refuse_unfinished(source.git.repository.root, source.unfinished)
    delivered = True
    for prefix in reversed(statuses):
        with copy.saying_where():
            known = statuses[prefix] if delivered else None  # an inner commit changes the outer
            state = await commit_work(copy, prefix, "Work before a sync", known)
        delivered &= state.head == parts[prefix].head
    take_environments(copy, scans)
    async with copy.carrying(scans) as files:
        for source in reversed(scans):
            brought, unmerged = await _merge(copy, source)
            files += (source.prefix + path for path in brought)
            conflicts += (source.prefix + path for path in unmerged)
            await _finish_sync(copy, source.prefix, commit=not conflicts, quietly=delivered)
    return Synced(shown(files), shown(conflicts), tuple(dict.fromkeys(copy.notes)))


async def undo_broken_merges(copy: Copy) -> None:
    """Go back to before a merge that was cut short. All the task's work was committed by then."""
    for prefix in copy.present():
        part = copy.manifest.parts[prefix]
        if not part.merging:
            continue
        git = copy.unfiltered(prefix)
        await clear_locks(git.root, locks_in(git.root), abandoned=True)
        # Git writes files before it writes the index, so it does not know of these.
        for path in await _added_by_merge(git, part.merging, part.source):
            discard(git.root, path)
        git, _ = await copy.permitted(prefix)
        await git.run("reset", "--hard", "-q", part.merging)
        await in_thread(carry, copy.project, copy.root, copy.carried.load())
        await withhold_generated(git, part, left := await Changes.read(git))
        for path in left.untracked:  # under the names that a rename gave them
            discard(git.root, path)
        part.merging = None
        copy.settle(prefix)
        copy.save()


async def _merge(copy: Copy, source: Scan) -> tuple[list[str], list[str]]:
    prefix, parts = source.prefix, copy.manifest.parts
    part, nested = parts[prefix], {name: inner.source for name, inner in parts.items()}
    # A base has a history of its own, and the owner's folder gets one from its snapshots.
    commit = await snapshot(source, nested, earlier=None if copy.manifest.base else part.source)
    await copy.store(prefix).fill(source.git, [commit], link=not copy.manifest.contained)
    part.source, part.owners_head = commit, source.changes.head or ""
    git, fetched = copy.git(prefix), copy.manifest.base
    if fetched and fetched.tracking_ref and not prefix:
        await git.run("update-ref", fetched.tracking_ref, commit)
    head = commit_id(await git.text("rev-parse", "HEAD"))
    if (base := await git.text("merge-base", head, commit)) == commit:
        return [], []
    incoming = await differences(git, base, commit)
    await _check_room(git, await _added_by_merge(git, head, commit))
    git, _ = await copy.permitted(prefix, merging=True)
    await clear_locks(git.root, locks_in(git.root))
    part.merging = head
    copy.save()
    options = ("--ff", "--no-commit", "--no-squash", "--no-autostash", "--no-verify-signatures")
    outcome = await git.with_env(LC_ALL="C").attempt("merge", *options, commit)
    unmerged = (await Changes.read(git)).unmerged
    # A conflict, too, exits with 1, and may hide that a file could not be written.
    if outcome.status not in (0, 1) or (outcome.status and not unmerged) or _failed(outcome.errors):
        raise Problem(failure("merge", outcome))
    # A submodule has been merged already, and committing records where it stands.
    conflicts = [path for path in unmerged if f"{prefix}{path}/" not in parts]
    return list(incoming), conflicts


def _failed(errors: str) -> bool:
    return any(line.startswith(("error: ", "fatal: ")) for line in errors.splitlines())


async def _added_by_merge(git: CopyGit, head: str, source: str) -> list[str]:
    incoming = await differences(git, await git.text("merge-base", head, source), source)
    return [path for path, (old, _) in incoming.items() if old.mode == ABSENT]


async def _check_room(git: CopyGit, added: list[str]) -> None:
    """A merge overwrites ignored files without a word."""
    if present := {path for path in added if os.path.lexists(git.root / path)}:
        others = await git.fields("ls-files", "-z", "--others", "--directory")
        loose = {path.rstrip("/") for path in others}
        if uncommitted := [path for path in present if _is_loose(path, loose)]:
            raise Problem(
                phrase(
                    "The sync would overwrite files that the task has not committed: {files}. "
                    "Have the agent move them, and sync again.",
                    files=listed(uncommitted),
                )
            )


def _is_loose(path: str, loose: set[str]) -> bool:
    return not loose.isdisjoint(steps_to(path)) or any(n.startswith(f"{path}/") for n in loose)


async def _finish_sync(copy: Copy, prefix: str, *, commit: bool, quietly: bool) -> None:
    """If the task has nothing new of its own, its branch follows now, with nothing to report."""
    part, state = copy.manifest.parts[prefix], None
    with copy.saying_where():
        if commit:
            base = copy.manifest.base
            subject = f"Merge {base.asked}" if base else "Merge the changes in the project's folder"
            state = await commit_work(copy, prefix, subject, None)
        part.merging = None
        copy.save()
        if state is not None and quietly and state.head != part.head:
            await publish(copy, prefix, state)
