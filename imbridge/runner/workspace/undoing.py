"""Take a copy back to before the last turn that changed it. What is undone stays in a ref."""

from dataclasses import replace

from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.work import Undone
from imbridge.runner.workspace.changes import Changes, check_amount, differences
from imbridge.runner.workspace.committing import withhold_generated
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.files import carry, discard
from imbridge.runner.workspace.git import CopyGit, OwnerGit, commit_id, shown
from imbridge.runner.workspace.git_dir import exclude
from imbridge.runner.workspace.locks import clear_locks, locks_in
from imbridge.runner.workspace.manifest import Checkpoint, RepositoryState
from imbridge.runner.workspace.own_work import OwnWork
from imbridge.runner.workspace.publishing import transfer
from imbridge.runner.workspace.refs import base_ref, branches, free_branch, set_ref, undone_ref
from imbridge.runner.workspace.snapshot import commit_as_bridge
from imbridge.util.background import in_thread

_MOST_CHECKPOINTS = 100
_MESSAGE = "Work that was undone"
_UNFINISHED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "sequencer": "cherry-pick"}


def set_checkpoint(copy: Copy) -> None:
    """Before anything is committed. The newest one is then where the last delivery ended."""
    manifest = copy.manifest
    now = {prefix: Checkpoint.of(part) for prefix, part in manifest.parts.items()}
    if not manifest.checkpoints or _heads(manifest.checkpoints[-1]) != _heads(now):
        manifest.checkpoints = [*manifest.checkpoints, now][-_MOST_CHECKPOINTS:]
        copy.save()
    elif manifest.checkpoints[-1][""].named != now[""].named:  # a turn has only named the branch
        manifest.checkpoints[-1] = now
        copy.save()


async def undo(copy: Copy) -> Undone:
    set_checkpoint(copy)
    manifest, statuses = copy.manifest, await copy.quick_status()
    undelivered = False
    for prefix, changes in statuses.items():
        await withhold_generated(copy.git(prefix), manifest.parts[prefix], changes)
        undelivered |= bool(changes) or changes.head != manifest.parts[prefix].head
    remaining = manifest.checkpoints if undelivered else manifest.checkpoints[:-1]
    if not remaining:
        raise Problem(phrase("There is nothing to undo: no turn has changed this task's files."))
    wanted = {prefix: remaining[-1][prefix] for prefix in statuses if prefix in remaining[-1]}
    kept = {prefix: await _keep(copy, prefix) for prefix in wanted}
    files: list[str] = []
    for prefix, checkpoint in reversed(wanted.items()):
        files += (prefix + path for path in await _go_back(copy, prefix, kept[prefix], checkpoint))
    await in_thread(carry, copy.project, copy.root, copy.carried.load())
    manifest.checkpoints = remaining
    copy.save()
    return Undone(shown(files), kept[""][:12])


def _heads(checkpoints: dict[str, Checkpoint]) -> dict[str, str]:
    return {prefix: checkpoint.head for prefix, checkpoint in checkpoints.items()}


async def _keep(copy: Copy, prefix: str) -> str:
    """Commit the files as they are, with no hook that could refuse, and tell both repositories."""
    part = copy.manifest.parts[prefix]
    git, _ = await copy.permitted(prefix)
    await clear_locks(git.root, locks_in(git.root))
    await withhold_generated(git, part, changes := await Changes.read(git))
    commit = commit_id(changes.head or part.head)
    if changes:
        check_amount(git.root, changes.untracked)
        discard(git.root, f".git/{git.scratch('index').name}.lock")
        tree = await changes.tree(git, git.scratch("index"))
        commit = commit_id(await commit_as_bridge(git, tree, [commit], _MESSAGE))
    ref = undone_ref(copy.task_folder.name, commit)
    await git.run("update-ref", ref, commit)
    await transfer(copy, prefix, commit, OwnWork(commit, (), ()))
    await set_ref(copy.owner(prefix), ref, commit)
    return commit


async def _go_back(copy: Copy, prefix: str, kept: str, checkpoint: Checkpoint) -> list[str]:
    """Returns the files that change."""
    part = copy.manifest.parts[prefix]
    git, _ = await copy.permitted(prefix)
    files = list(await differences(git, checkpoint.head, kept))
    for mark, operation in _UNFINISHED.items():
        if git.has_file(mark):
            await git.attempt(operation, "--quit")
    part.merging = kept  # if this is cut short, the copy is repaired to how it was
    copy.save()
    await git.run("read-tree", "--reset", kept)  # so that git removes the new files too
    await _check_out(git, checkpoint, copy.branch)
    # What the undone turn had git ignore would else be taken for new work.
    exclude(git.root, (await Changes.read(git)).untracked)
    await _move_branch(copy, prefix, checkpoint)
    copy.manifest.parts[prefix] = _restored(part, checkpoint)
    copy.settle(prefix)
    copy.save()
    return files


async def _check_out(git: CopyGit, checkpoint: Checkpoint, usual: str) -> None:
    branch = checkpoint.checked_out or usual
    where = "--detach" if branch == "(detached)" else f"-B{branch}"
    await git.run("checkout", "-q", "--force", "--no-track", where, checkpoint.head, "--")


async def _move_branch(copy: Copy, prefix: str, checkpoint: Checkpoint) -> None:
    owner, part = copy.owner(prefix), copy.manifest.parts[prefix]
    name = (checkpoint.named if checkpoint.tip else part.named) or copy.branch
    renamed = name != (part.named or copy.branch)
    if not part.tip or (part.tip == checkpoint.tip and not renamed):
        return
    if renamed:
        await _give_up_branch(owner, part, checkpoint)
    tip = checkpoint.tip or part.tip
    part.branch, expected = await free_branch(owner, part, tip, name)
    ref = f"refs/heads/{part.branch}"
    if checkpoint.tip and checkpoint.base:
        part.moving_to = [expected, checkpoint.tip]
        copy.save()
        await transfer(copy, prefix, checkpoint.tip, OwnWork(checkpoint.base, (), ()))
        if checkpoint.base != part.base:
            await set_ref(owner, base_ref(copy.task_folder.name), checkpoint.base)
        await set_ref(owner, ref, checkpoint.tip, expected)
    elif expected:
        await owner.run("update-ref", "-d", ref, expected)


async def _give_up_branch(owner: OwnerGit, part: RepositoryState, checkpoint: Checkpoint) -> None:
    """The one that the undone turn had switched to."""
    name, ref, part.branch = str(part.branch), f"refs/heads/{part.branch}", None
    if part.tip and (await branches(owner, name)).get(name) == (part.tip, False):
        if (earlier := checkpoint.earlier_branches.get(name)) and await owner.has(earlier):
            await set_ref(owner, ref, earlier, part.tip)
        else:
            await owner.run("update-ref", "-d", ref, part.tip)


def _restored(part: RepositoryState, checkpoint: Checkpoint) -> RepositoryState:
    return replace(
        part,
        head=checkpoint.head,
        checked_out=checkpoint.checked_out,
        source=checkpoint.source,
        owners_head=checkpoint.owners_head,
        tip=checkpoint.tip,
        base=checkpoint.base,
        branch=checkpoint.tip and part.branch,
        named=checkpoint.named,
        named_by_agent=checkpoint.named_by_agent,
        earlier_branches=dict(checkpoint.earlier_branches),
        uncommitted=False,
        merging=None,
        moving_to=[],
    )
