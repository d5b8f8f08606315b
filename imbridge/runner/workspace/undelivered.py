"""Whether a copy holds anything that its branch does not."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from imbridge.common.plain_files import plain_content
from imbridge.ports.phrase import Phrase, phrase
from imbridge.runner.repository import Repository
from imbridge.runner.workspace.changes import Changes
from imbridge.runner.workspace.committing import withhold_generated
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.files import stamps
from imbridge.runner.workspace.generated import find_generated, is_cache, steps_to
from imbridge.runner.workspace.git import CopyGit, listed, terminated
from imbridge.runner.workspace.manifest import RepositoryState
from imbridge.runner.workspace.objects import missing_large_files

_LARGEST_REFLOG = 10**7
# Ignored files that a tool makes again. Any other may be what the task was for.
_CACHES = (
    *("node_modules/", ".venv/", "venv/", "__pycache__/", "*.pyc", "*.egg-info/", ".tox/", ".nox/"),
    *(".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".coverage", ".cache/"),
    *(".gradle/", ".next/", ".turbo/", ".parcel-cache/", ".eslintcache", "*.tsbuildinfo"),
    *("**/target/debug/", "**/target/CACHEDIR.TAG", ".rustc_info.json", "*.o", ".DS_Store"),
)
_LEFT_DETACHED = re.compile(r"^checkout: moving from ([0-9a-f]{40,64}) to ", re.MULTILINE)


async def undelivered(copy: Copy, *, output_too: bool) -> Phrase | None:
    """What would be lost with the copy. Build output counts only with `output_too`."""
    for prefix, changes in (await copy.quick_status()).items():
        git, part = copy.git(prefix), copy.manifest.parts[prefix]
        await withhold_generated(git, part, changes)
        if (
            changes
            or changes.head != part.head
            or await _has_loose_commits(git, part)
            or missing_large_files(git.root / ".git", copy.owner(prefix).repository)
        ):
            return phrase("changes that are on no branch")
        if files := await _loose_files(copy, prefix, changes, output_too=output_too):
            return phrase("files that are in no commit: {files}", files=listed(files))
    return None


async def edited_submodules(copy: Copy, prefix: str) -> list[str]:
    """Those that the agent checked out itself, whose work the owner cannot receive."""
    git = copy.git(prefix)
    if not git.has_file("modules"):
        return []
    entries = await git.fields("ls-files", "-z", "--stage")
    paths = (entry.partition("\t")[2] for entry in entries if entry.startswith("160000"))
    own = [path for path in paths if f"{prefix}{path}/" not in copy.manifest.parts]
    return await asyncio.to_thread(lambda: [path for path in own if _is_edited(git.root / path)])


def _is_edited(root: Path) -> bool:
    """By times alone: git would obey a configuration there that the agent can write."""
    with suppress(OSError):
        if repository := Repository.at(root):
            log = repository.git_dir / "logs/HEAD"
            checked_out = log.stat().st_mtime_ns
            moves = plain_content(log, _LARGEST_REFLOG)
            committed = moves is None or b"\tcommit" in moves
            return committed or any(time > checked_out for time in _change_times(root))
    return False


def _change_times(root: Path) -> Iterator[int]:
    for folder, below, files in os.walk(root):
        below[:] = [name for name in below if not is_cache(name)]
        yield from (Path(folder, name).lstat().st_mtime_ns for name in files if name != ".git")


async def _loose_files(copy: Copy, prefix: str, changes: Changes, *, output_too: bool) -> list[str]:
    git, manifest = copy.git(prefix), copy.manifest
    others = await git.fields("ls-files", "-z", "--others", *(f"-x{name}" for name in _CACHES))
    made_again = {*manifest.parts[prefix].made_by_setup}
    made_again.update(
        n.removeprefix(prefix).rstrip("/") for n in (*manifest.parts, *manifest.environments)
    )
    paths = [path for path in (*others, *changes.secrets) if made_again.isdisjoint(steps_to(path))]
    if not output_too:
        output = await find_generated(git, git.root, paths, [manifest.parts[prefix].source])
        paths = [path for path in paths if path not in output]
    carried, found = copy.carried.load(), await asyncio.to_thread(stamps, git.root, paths)
    changed = (path for path, stamp in found.items() if carried.get(prefix + path) != stamp)
    return [prefix + path for path in (*changed, *await edited_submodules(copy, prefix))]


async def _has_loose_commits(git: CopyGit, part: RepositoryState) -> bool:
    """On another branch, in the stash, or left behind on a detached HEAD."""
    moves = await git.find("reflog", "show", "--format=%gs", "HEAD", "--") or ""
    safe = filter(None, (part.source, part.head, part.tip, *part.inherited))
    revisions = terminated([*_LEFT_DETACHED.findall(moves), *(f"^{c}" for c in safe)], "\n")
    return bool(
        await git.run(
            *("rev-list", "-1", "--ignore-missing", "--stdin", "--branches", "--glob=refs/stas[h]"),
            *("--not", "--remotes"),
            stdin=revisions,
        )
    )
