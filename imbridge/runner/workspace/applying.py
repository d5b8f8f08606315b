"""Put a task's delivered changes into the owner's files, all or none. The index is left alone."""

import os
import shutil
import stat
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Literal

from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace.changes import (
    ABSENT,
    TreeEntry,
    differences,
    merge_entries,
    merge_text,
    read_files,
    set_entries,
)
from imbridge.runner.workspace.files import is_direct, stamps
from imbridge.runner.workspace.git import OwnerGit, listed, shown
from imbridge.runner.workspace.manifest import Manifest, TableFile
from imbridge.runner.workspace.scan import owner_git, refuse_unfinished

Applied = dict[str, Literal["added", "changed", "deleted"]]


@dataclass(slots=True)
class _Plan:
    entries: dict[str, TreeEntry] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    seen: dict[str, str] = field(default_factory=dict)  # stamps of the owner's files, before


async def apply_task(task_folder: Path) -> Applied:
    """What it did to each file: nothing if the owner has the changes already."""
    manifest = Manifest.load(task_folder)
    if not manifest or not manifest.delivered:
        raise Problem(phrase("This task has not delivered any changes."))
    project, notes = Path(manifest.project), TableFile(task_folder / "applied.json")
    applied, plans = notes.load(), dict[str, _Plan]()
    with TemporaryDirectory(dir=task_folder) as scratch:
        for prefix, part in manifest.parts.items():
            if part.base and part.tip:
                key = f"{part.base} {prefix}"  # after a sync, the changes have another base
                git = owner_git(project / prefix).with_env(GIT_INDEX_FILE=f"{scratch}/index")
                await _check_possible(git, part.base, part.tip, part.branch)
                plan = await _choose_plan(git, Path(scratch), part.base, applied.get(key), part.tip)
                plans[prefix], applied[key] = plan, part.tip
                # Filters run now, before the task's changes could have replaced one.
                await git.run("read-tree", "--empty")
                await set_entries(git, plan.entries)
                await git.run("checkout-index", "--all", f"--prefix={scratch}/new/{prefix}")
        _check_conflicts(project, plans)
        paths = [prefix + path for prefix, plan in plans.items() for path in plan.entries]
        new = Path(scratch, "new")
        done: Applied = {}
        for path in sorted(paths):
            was, will_be = _is_file(project, path), _is_file(new, path)
            done[shown([path])[0]] = "deleted" if not will_be else "changed" if was else "added"
        _swap_in(project, new, paths, task_folder)
    notes.save(applied)
    return done


async def _check_possible(git: OwnerGit, base: str, tip: str, branch: str | None) -> None:
    refuse_unfinished(git.repository.root, git.repository.unfinished_operation())
    if await git.existing([base, tip]) != {base, tip}:
        raise Problem(
            phrase("The branch `{branch}` was deleted, and its commits are gone.", branch=branch)
        )


def _check_conflicts(project: Path, plans: Mapping[str, _Plan]) -> None:
    conflicts: list[str] = []
    for prefix, plan in plans.items():
        now = stamps(project / prefix, plan.entries)
        just_saved = (path for path in plan.entries if now.get(path) != plan.seen.get(path))
        conflicts += (prefix + path for path in (*plan.conflicts, *just_saved))
    if conflicts:
        raise Problem(
            phrase(
                "Nothing was applied, because these files have changed in the project's folder "
                "too: {files}. `sync` in the task's chat has the agent merge them.",
                files=listed(conflicts),
            )
        )


async def _choose_plan(
    git: OwnerGit, scratch: Path, base: str, applied: str | None, tip: str
) -> _Plan:
    """Go on from what was applied before, unless the owner has taken some of that out again."""
    if applied and await git.has(applied):
        missing = await _plan(git, scratch, base, applied)
        if not missing.entries:
            return await _plan(git, scratch, applied, tip)
    return await _plan(git, scratch, base, tip)


async def _plan(git: OwnerGit, scratch: Path, base: str, tip: str) -> _Plan:
    root, wanted, plan = git.repository.root, await differences(git, base, tip), _Plan()
    plan.seen = stamps(root, wanted)
    present = {path for path in wanted if _is_file(root, path)}
    await git.run("read-tree", base)
    gone = {path: TreeEntry(ABSENT, old.oid) for path, (old, _) in wanted.items()}
    await set_entries(git, {path: gone[path] for path in wanted if path not in present})
    await read_files(git, present)
    edited = await differences(git, base, await git.text("write-tree"))
    deleted = {path for path, (_, new) in wanted.items() if new.mode == ABSENT}
    for path, (old, new) in wanted.items():
        owners = edited[path][1] if path in edited else old
        if owners == new:
            continue
        result = await merge_entries(partial(merge_text, git, scratch), owners, old, new)
        if not result or (path not in present and _is_obstructed(root, path, deleted)):
            plan.conflicts.append(path)
        elif result != owners:
            plan.entries[path] = result
    return plan


def _is_file(root: Path, path: str) -> bool:
    return is_direct(root, path) and ((root / path).is_symlink() or (root / path).is_file())


def _is_obstructed(root: Path, path: str, deleted: Collection[str]) -> bool:
    """Whether a file of the owner's stands where a folder must be, or inside the new file."""
    above = [str(folder) for folder in Path(path).parents if _is_file(root, str(folder))]
    below = [] if above else [str(f.relative_to(root)) for f in (root / path).rglob("*")]
    return any(other not in deleted for other in (*above, *below) if _is_file(root, other))


def _swap_in(project: Path, new: Path, paths: list[str], task_folder: Path) -> None:
    """A path that is not in `new` is deleted. The old files outlive a crash in between."""
    old = Path(mkdtemp(prefix="before-apply-", dir=task_folder))
    backups = {path: old / path for path in paths if _is_file(project, path)}
    try:
        with ExitStack() as undo:
            for path, backup in backups.items():
                _move(project / path, backup)
                undo.callback(_move, backup, project / path)
            for path in paths:
                if _is_file(new, path):
                    _place(project, new, path, backups, undo)
            undo.pop_all()
    except OSError as error:
        raise Problem(phrase("Nothing was applied: {error}", error=error)) from error
    shutil.rmtree(old)
    for path in backups:
        _prune(project, path)


def _place(
    project: Path, new: Path, path: str, backups: Mapping[str, Path], undo: ExitStack
) -> None:
    source, target, backup = new / path, project / path, backups.get(path)
    if not is_direct(project, path):
        raise NotADirectoryError(f"a link lies on the way to {target}")
    if backup and not backup.is_symlink() and not source.is_symlink():
        # Git knows only whether a file is executable; the rest of its mode is the owner's choice.
        mode = stat.S_IMODE(backup.stat().st_mode)
        if (mode ^ source.stat().st_mode) & stat.S_IXUSR:
            mode = mode & ~0o111 if mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2
        source.chmod(mode)
    for folder, _, _ in os.walk(target, topdown=False):
        Path(folder).rmdir()
    undo.callback(_prune, project, path)
    undo.callback(target.unlink, missing_ok=True)
    _move(source, target)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _prune(project: Path, path: str) -> None:
    with suppress(OSError):
        for folder in Path(path).parents[:-1]:
            (project / folder).rmdir()
