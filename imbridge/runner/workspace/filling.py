"""Fill a copy from the owner's directory, while no agent has worked in it."""

import asyncio
from dataclasses import replace

from imbridge.runner.workspace.copy import Copy, unpin
from imbridge.runner.workspace.files import empty
from imbridge.runner.workspace.git_dir import write_git_dir
from imbridge.runner.workspace.record import Part
from imbridge.runner.workspace.survey import Survey, survey

_IN_PARALLEL = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "checkout.workers",
    "GIT_CONFIG_VALUE_0": "0",  # one for each core
}


async def fill(copy: Copy) -> None:
    """A copy that was removed comes back with the work that it had delivered."""
    record = copy.record
    if record.ready:
        return
    surveys = await survey(copy.project)
    if record.parts:
        await asyncio.to_thread(empty, copy.root)
        copy.carried.file.unlink(missing_ok=True)
    parts = await _restored(copy, surveys) if record.delivered else {}
    record.parts = await _parts(surveys, parts)
    copy.save()
    await _check_out(copy, surveys, {})


async def update(copy: Copy) -> None:
    """If nothing has changed, this only looks at the owner's directory."""
    record, before = copy.record, copy.record.parts
    if record.delivered:
        return
    surveys = await survey(copy.project)
    seen = {source.prefix: source.fingerprint for source in surveys}
    if seen == {prefix: part.fingerprint for prefix, part in before.items()}:
        return
    record.parts = await _parts(surveys, {})
    dropped = [prefix for prefix in reversed(before) if prefix not in seen]
    for prefix in dropped:
        await asyncio.to_thread(empty, copy.root / prefix)
        (copy.root / prefix).rmdir()
    await unpin(copy.task_folder, record, dropped)
    await _check_out(copy, surveys, before)


async def _restored(copy: Copy, surveys: list[Survey]) -> dict[str, Part]:
    """Those parts whose commits the owner's repositories still have."""
    parts = {}
    for source in surveys:
        if part := copy.record.parts.get(source.prefix):
            head = part.tip or part.source
            if await source.git.has(head):
                parts[source.prefix] = replace(part, source=part.base or part.source, head=head)
    return parts


async def _parts(surveys: list[Survey], restored: dict[str, Part]) -> dict[str, Part]:
    parts: dict[str, Part] = {}
    for source in reversed(surveys):
        fingerprint = source.fingerprint  # first, so that an edit from now on changes it
        if not (part := restored.get(source.prefix)):
            commit = await source.commit({prefix: inner.head for prefix, inner in parts.items()})
            part = Part(commit, commit, fingerprint)
        refs = (line.split() for line in source.refs.split("\n") if " refs/heads/" in line)
        part.inherited = sorted({commit for commit, *_ in refs})
        parts[source.prefix] = part
    return dict(reversed(parts.items()))


async def _check_out(copy: Copy, surveys: list[Survey], before: dict[str, Part]) -> None:
    async with copy.carrying(surveys):
        for source in surveys:
            part, old = copy.record.parts[source.prefix], before.get(source.prefix)
            git = copy.git(source.prefix).with_env(**_IN_PARALLEL)
            if not old or old.source != part.source:
                await copy.pin(source.prefix, part.source)
            if old and old.head != part.head:
                await git.run("update-index", "-q", "--ignore-submodules", "--refresh")
                await git.run("read-tree", "-m", "-u", old.head, part.head)  # overwrites no edit
            write_git_dir(git.root / ".git", source, copy.branch, part.head)
            if not old:
                await git.run("read-tree", "--reset", "-u", part.head)
    copy.record.ready = True
    copy.save()
