"""Commit a turn's work, bring it to the task's branch, and say what that was."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.work import Delivery, Total
from imbridge.runner.workspace.committing import commit_work
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.generated import is_cache
from imbridge.runner.workspace.git import listed, shown
from imbridge.runner.workspace.publishing import FileStat, file_stats, publish
from imbridge.runner.workspace.remotes import remote_names
from imbridge.runner.workspace.undelivered import edited_submodules


async def deliver(copy: Copy, summary: str) -> Delivery | None:
    stats: list[FileStat] = []
    secrets: list[str] = []
    repositories: list[str] = []
    generated: list[str] = []
    branch, moved = None, list[str]()
    top = copy.manifest.parts[""]
    continued, earlier_name, reworded = copy.manifest.delivered, top.branch, top.uncommitted
    # A submodule comes first, for its parent to record.
    for prefix, statuses in reversed((await copy.quick_status()).items()):
        part = copy.manifest.parts[prefix]
        outdated = any(inner.startswith(prefix) for inner in moved)
        state = await commit_work(copy, prefix, summary, None if outdated else statuses)
        secrets += _under(prefix, state.secrets)
        repositories += _under(prefix, state.repositories)
        generated += _under(prefix, (path for path in state.generated if not is_cache(path)))
        if edited := await edited_submodules(copy, prefix):
            copy.notes.append(
                phrase(
                    "Work in these submodules stays in the copy, because the owner has not checked "
                    "them out: {files}",
                    files=listed(_under(prefix, edited)),
                )
            )
        if state.head != part.head:
            moved.append(prefix)
        renamed = part.tip == state.head and state.branch != (part.checked_out or copy.branch)
        if state.head != part.head or renamed:
            before = (part.tip, part.branch)
            own = await publish(copy, prefix, state)
            stats += (replace(stat, path=prefix + stat.path) for stat in own)
            branch = part.branch if (part.tip, part.branch) != before else branch
    if not (branch and (stats or reworded or earlier_name not in (None, top.branch))):
        notes = tuple(dict.fromkeys(copy.notes))
        return Delivery(branch or copy.branch, (), 0, 0, notes=notes) if notes else None
    if generated:
        copy.notes.append(
            phrase(
                "Not committed, because they are environments or build output: {files}",
                files=listed(generated),
            )
        )
    return Delivery(
        branch,
        shown(stat.path for stat in stats),
        sum(stat.insertions for stat in stats),
        sum(stat.deletions for stat in stats),
        shown(secrets),
        shown(repositories),
        tuple(dict.fromkeys(copy.notes)),
        await _total(copy) if continued else None,
        bool(await remote_names(copy.owner(""))),
    )


async def _total(copy: Copy) -> Total:
    stats: list[FileStat] = []
    for prefix, part in copy.manifest.parts.items():
        if part.base and part.tip:
            with suppress(Problem):  # the owner may have removed a submodule, or its commits
                stats += await file_stats(copy.owner(prefix), part.base, part.tip)
    return Total(len(stats), sum(s.insertions for s in stats), sum(s.deletions for s in stats))


def _under(prefix: str, paths: Iterable[str]) -> list[str]:
    return [prefix + path for path in paths]
