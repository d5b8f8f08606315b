"""Write the owner's directory down as a commit, in the task's own store."""

import asyncio
import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from imbridge.ports.phrase import Problem
from imbridge.runner.workspace.changes import LINK, SUBMODULE, TreeEntry
from imbridge.runner.workspace.files import stamps
from imbridge.runner.workspace.git import Git
from imbridge.runner.workspace.scan import Scan
from imbridge.runner.workspace.settings import BRIDGE_EMAIL, BRIDGE_NAME

_MESSAGE = "Uncommitted work in the project's folder\n\nThe task did not make these changes."
_ATTEMPTS = 5


async def snapshot(source: Scan, nested: Mapping[str, str], earlier: str | None = None) -> str:
    """`nested` has the commits of the repositories inside, by prefix.

    With `earlier` as a parent, a merge of it brings only what the owner has changed since.
    """
    git, head = source.git, source.changes.head
    instead = {
        path: TreeEntry(SUBMODULE, commit)
        for path in source.submodules
        if (commit := nested.get(f"{source.prefix}{path}/"))
    }
    for path, target in source.links.items():
        blob = await git.text("hash-object", "-w", "--stdin", stdin=os.fsencode(target))
        instead[path] = TreeEntry(LINK, blob)
    if head and not (source.changes or instead or earlier):
        return head
    tree = await _tree(source, instead)
    last = earlier or head
    if last and tree == await git.text("rev-parse", f"{last}^{{tree}}"):
        return last
    return await commit_as_bridge(git, tree, [*filter(None, (earlier, head))], _MESSAGE)


async def commit_as_bridge(git: Git, tree: str, parents: list[str], message: str) -> str:
    git = git.with_env(
        GIT_AUTHOR_NAME=BRIDGE_NAME,
        GIT_AUTHOR_EMAIL=BRIDGE_EMAIL,
        GIT_COMMITTER_NAME=BRIDGE_NAME,
        GIT_COMMITTER_EMAIL=BRIDGE_EMAIL,
    )
    options = (f"-p{parent}" for parent in dict.fromkeys(parents))
    return await git.text("commit-tree", "--no-gpg-sign", *options, "-m", message, tree)


async def _tree(source: Scan, instead: dict[str, TreeEntry]) -> str:
    """Git fails, or even crashes, on a file that is rewritten while it reads. It gets a copy."""
    root, changes, attempts = source.git.repository.root, source.changes, _ATTEMPTS
    while True:
        before = stamps(root, changes.on_disk)
        with TemporaryDirectory() as scratch:
            try:
                return await changes.tree(source.git, Path(scratch, "index"), instead)
            except Problem:
                now = stamps(root, changes.on_disk)
                restless = [path for path in changes.on_disk if now.get(path) != before.get(path)]
                if not restless or not (attempts := attempts - 1):
                    raise
            for path in restless:
                with suppress(FileNotFoundError):
                    instead[path] = await _still_copy(source, path, Path(scratch, "file"))
        changes = replace(changes, on_disk=[p for p in changes.on_disk if p not in instead])


async def _still_copy(source: Scan, path: str, file: Path) -> TreeEntry:
    await asyncio.to_thread(shutil.copy, source.git.repository.root / path, file)
    mode = "100755" if file.stat().st_mode & stat.S_IXUSR else "100644"
    return TreeEntry(mode, await source.git.text("hash-object", "-w", f"--path={path}", str(file)))
