"""Merge what the owner has changed into a copy that is in use."""

import os

from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.work import Synced
from imbridge.runner.workspace.changes import ABSENT, Changes, differences
from imbridge.runner.workspace.committing import commit_work, unresolved
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.git import CopyGit, failure, listed, shown
from imbridge.runner.workspace.publishing import publish
from imbridge.runner.workspace.survey import survey


async def sync(copy: Copy) -> Synced:
    """The next delivery concludes a merge that is left with conflicts."""
    present, parts = copy.present(), copy.record.parts
    conflicts: list[str] = []
    for prefix in present:
        git = copy.git(prefix)
        conflicts += (prefix + path for path in await unresolved(git, await Changes.read(git)))
    if conflicts:
        return Synced((), shown(conflicts))

    surveys = [source for source in await survey(copy.project) if source.prefix in present]
    delivered = True
    for prefix in reversed(present):
        with copy.saying_where():
            state = await commit_work(copy.git(prefix), parts[prefix], "Work before a sync")
        delivered &= state.head == parts[prefix].head
    async with copy.carrying(surveys) as files:
        for source in reversed(surveys):
            part = parts[source.prefix]
            nested = {prefix: inner.source for prefix, inner in parts.items()}
            part.source = await source.commit(nested, earlier=part.source)
            await copy.pin(source.prefix, part.source)
            copy.save()
            brought, unmerged = await _merge(copy, source.prefix)
            files += (source.prefix + path for path in brought)
            conflicts += (source.prefix + path for path in unmerged)
            if not conflicts:
                await _conclude(copy, source.prefix, quietly=delivered)
    return Synced(shown(files), shown(conflicts))


async def _merge(copy: Copy, prefix: str) -> tuple[list[str], list[str]]:
    git, source = copy.git(prefix), copy.record.parts[prefix].source
    base = await git.text("merge-base", "HEAD", source)
    if base == source:
        return [], []
    incoming = await differences(git, base, source)
    await _check_room(git, [path for path, (old, _) in incoming.items() if old.mode == ABSENT])
    options = ("--ff", "--no-commit", "--no-squash", "--no-autostash", "--no-verify-signatures")
    outcome = await git.attempt("merge", *options, source)
    unmerged = (await Changes.read(git)).unmerged
    if outcome.status and not unmerged:
        raise Problem(failure("merge", outcome))
    # A submodule has been merged already, and committing records where it stands.
    conflicts = [path for path in unmerged if f"{prefix}{path}/" not in copy.record.parts]
    return list(incoming), conflicts


async def _check_room(git: CopyGit, added: list[str]) -> None:
    """A merge overwrites ignored files without a word."""
    present = [f":(literal){path}" for path in added if os.path.lexists(git.root / path)]
    if present and (uncommitted := await git.fields("ls-files", "-z", "--others", "--", *present)):
        raise Problem(
            phrase(
                "The sync would overwrite files that the task has not committed: {files}. "
                "Have the agent move them, and sync again.",
                files=listed(uncommitted),
            )
        )


async def _conclude(copy: Copy, prefix: str, *, quietly: bool) -> None:
    """If the task has nothing new of its own, its branch follows now, with nothing to report."""
    git, part = copy.git(prefix), copy.record.parts[prefix]
    with copy.saying_where():
        state = await commit_work(git, part, "Merge the changes in the project's folder")
        if quietly and state.head != part.head:
            await publish(git, copy.owner(prefix), part, state, copy.branch)
            copy.save()
