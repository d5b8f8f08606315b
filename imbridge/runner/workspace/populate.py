"""Fill a copy from the owner's directory, while no agent has worked in it.

The manifest says "not ready" before the first file changes, and "ready" after the last. Whatever
comes between, the next use starts afresh.
"""

from dataclasses import replace

from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace.consent import with_drivers
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.files import delete, empty, is_direct
from imbridge.runner.workspace.git import listed
from imbridge.runner.workspace.git_dir import exclude, use_store, write_git_dir
from imbridge.runner.workspace.manifest import VERSION, RepositoryState
from imbridge.runner.workspace.objects import all_stores
from imbridge.runner.workspace.scan import Scan
from imbridge.runner.workspace.snapshot import snapshot
from imbridge.util.background import in_thread

_IN_PARALLEL = {"checkout.workers": "0"}  # one for each core
_MOST_LEFT_OUT = 2000


async def fill(copy: Copy) -> None:
    """A copy that was removed comes back with the work that it had delivered."""
    manifest = copy.manifest
    await in_thread(empty, copy.root)
    await in_thread(delete, all_stores(copy.task_folder))
    copy.carried.file.unlink(missing_ok=True)
    scans = await copy.scan()
    restored = await _restored(copy, scans) if manifest.delivered else {}
    manifest.parts = await _parts(scans, restored)
    manifest.version, manifest.setup_due = VERSION, True
    if not restored:
        manifest.checkpoints, manifest.owners_branch = [], scans[0].changes.branch
    await _check_out(copy, scans, {})


async def update(copy: Copy) -> bool:
    """If nothing has changed, this only looks at the owner's directory. False: fill it afresh."""
    manifest, before = copy.manifest, copy.manifest.parts
    scans = await copy.scan()
    manifest.owners_branch = scans[0].changes.branch
    seen = {source.prefix: source.fingerprint for source in scans}
    if seen == {prefix: part.fingerprint for prefix, part in before.items()}:
        note_differences(copy, scans)
        copy.save()
        return True
    manifest.ready = False
    copy.save()
    try:
        manifest.parts, manifest.checkpoints = await _parts(scans, {}), []
        current = {item for source in scans for item in source.environments.items()}
        outdated = [name for name, _ in manifest.environments.items() - current]
        for name in (*(prefix for prefix in reversed(before) if prefix not in seen), *outdated):
            if is_direct(copy.root, name.rstrip("/")):
                await in_thread(delete, copy.root / name)
        # A fetch, which editors run all the time, is no reason to run `setup` again.
        files = [source.files_digest for source in scans]
        manifest.setup_due |= files != [part.files_digest for part in before.values()]
        await _check_out(copy, scans, before)
    except Problem:
        return False  # what `setup` has made may be in the way
    return True


async def upgrade(copy: Copy) -> None:
    """A copy of version 1 borrows the owner's objects, by a path that it now takes itself."""
    for prefix in copy.present():
        owner, part = copy.owner(prefix), copy.manifest.parts[prefix]
        copy.git(prefix).check()
        refs = await owner.text("for-each-ref", "--format=%(objectname)")
        await copy.store(prefix).fill(owner, [part.source, *part.inherited, *refs.split()])
        use_store(copy.root / prefix, copy.store(prefix))
    take_environments(copy, await copy.scan())
    copy.manifest.version = VERSION
    copy.save()


def take_environments(copy: Copy, scans: list[Scan]) -> None:
    manifest = copy.manifest
    manifest.environments = {n: stamp for s in scans for n, stamp in s.environments.items()}
    manifest.left_out = [path for source in scans for path in source.left_out][:_MOST_LEFT_OUT]
    for source in scans:
        if source.prefix in copy.present():
            exclude(copy.root / source.prefix, source.uncommitted)


def note_differences(copy: Copy, scans: list[Scan]) -> None:
    for source in scans:
        if source.unfinished:
            copy.notes.append(
                phrase(
                    "A `git {operation}` is in progress in `{path}`. This task has the last commit "
                    "from before it, without uncommitted work.",
                    operation=source.unfinished,
                    path=source.git.repository.root,
                )
            )
        if source.kept_back:
            copy.notes.append(
                phrase(
                    "This task has the committed version of these secret files, without the "
                    "owner's changes: {files}",
                    files=listed(source.prefix + path for path in source.kept_back),
                )
            )
        absent = (f"{source.prefix}{path}/" for path in source.submodules)
        absent = (path for path in absent if path not in copy.manifest.parts)
        if empty := [path for path in absent if (copy.project / path / ".git").exists()]:
            copy.notes.append(
                phrase(
                    "These submodules are empty, because the owner has not fetched the commits "
                    "that the base names: {files}",
                    files=listed(empty),
                )
            )
        if source.settings.encrypts:
            copy.notes.append(
                phrase("Files that git-crypt encrypts stay encrypted in this task's copy.")
            )


async def _restored(copy: Copy, scans: list[Scan]) -> dict[str, RepositoryState]:
    """Those parts whose commits the owner's repositories still have."""
    parts = {}
    for source in scans:
        if part := copy.manifest.parts.get(source.prefix):
            head = part.tip or part.source
            there = await source.git.existing(filter(None, (head, part.source, part.base)))
            if head in there:
                start = next((c for c in (part.source, part.base) if c and c in there), head)
                parts[source.prefix] = replace(
                    part, source=start, head=head, merging=None, checked_out=""
                )
    return parts


async def _parts(
    scans: list[Scan], restored: dict[str, RepositoryState]
) -> dict[str, RepositoryState]:
    parts: dict[str, RepositoryState] = {}
    for source in reversed(scans):
        if not (part := restored.get(source.prefix)):
            commit = await snapshot(source, {prefix: inner.head for prefix, inner in parts.items()})
            part = RepositoryState(
                commit, commit, source.fingerprint, files_digest=source.files_digest
            )
            part.owners_head = source.changes.head or ""
        part.inherited = sorted({oid for oid, name, _ in source.refs if "refs/heads/" in name})
        parts[source.prefix] = part
    return dict(reversed(parts.items()))


async def _check_out(copy: Copy, scans: list[Scan], before: dict[str, RepositoryState]) -> None:
    async with copy.carrying(scans):
        for source in scans:
            await _check_out_one(copy, source, before.get(source.prefix))
    take_environments(copy, scans)
    note_differences(copy, scans)
    copy.manifest.ready = True
    copy.save()


async def _check_out_one(copy: Copy, source: Scan, old: RepositoryState | None) -> None:
    prefix, part = source.prefix, copy.manifest.parts[source.prefix]
    git, store = copy.git(prefix).with_config(_IN_PARALLEL), copy.store(prefix)
    contained = copy.manifest.contained
    reached = (part.head, part.source, part.base, *(oid for oid, _, _ in source.refs))
    await store.fill(source.git, [*filter(None, reached)], link=not contained)
    if old and old.head != part.head:
        await git.run("update-index", "-q", "--ignore-submodules", "--refresh")
        await git.run("read-tree", "-m", "-u", old.head, part.head)  # overwrites no edit
    await in_thread(write_git_dir, git.root, source, copy.branch, part.head)
    use_store(git.root, store)
    copy.write_config(prefix, source.settings, source.settings.for_copy(contained=contained))
    if old:
        part.made_by_setup = old.made_by_setup
        exclude(git.root, part.made_by_setup)
    else:
        if copy.manifest.delivered and source.settings.drivers:  # these are the agent's files
            await git.run("read-tree", part.head)
            git = await with_drivers(git, source.settings.drivers, copy.consent)
        await git.run("read-tree", "--reset", "-u", part.head)
    copy.settle(prefix)
