"""Merge what the owner has changed into a copy that is in use."""

from imbridge.ports.phrase import Problem
from imbridge.ports.work import Synced
from imbridge.runner.workspace.changes import Changes, differences
from imbridge.runner.workspace.committing import commit_work, unresolved
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.git import failure, shown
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
    for prefix in reversed(present):
        await commit_work(copy.git(prefix), parts[prefix], "Work before a sync")
    files: list[str] = []
    for source in reversed(surveys):
        part = parts[source.prefix]
        nested = {prefix: inner.source for prefix, inner in parts.items()}
        part.source = await source.commit(nested, earlier=part.source)
        await copy.pin(source.prefix, part.source)
        copy.save()
        brought, unmerged = await _merge(copy, source.prefix)
        files += (source.prefix + path for path in brought)
        conflicts += (source.prefix + path for path in unmerged)
    return Synced(shown(files), shown(conflicts))


async def _merge(copy: Copy, prefix: str) -> tuple[list[str], list[str]]:
    git, part = copy.git(prefix), copy.record.parts[prefix]
    base = await git.text("merge-base", "HEAD", part.source)
    if base == part.source:
        return [], []
    files = list(await differences(git, base, part.source))
    outcome = await git.attempt(
        *("merge", "--ff", "--no-commit", "--no-squash", "--no-autostash"),
        *("--no-verify-signatures", "--no-overwrite-ignore", part.source),
    )
    unmerged = (await Changes.read(git)).unmerged
    if outcome.status and not unmerged:
        raise Problem(failure("merge", outcome))
    # A submodule has been merged already, and committing records where it stands.
    conflicts = [path for path in unmerged if f"{prefix}{path}/" not in copy.record.parts]
    if not conflicts:
        await commit_work(git, part, "Merge the changes in the project's folder")
    return files, conflicts
