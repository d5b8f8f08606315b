"""Whether a copy holds anything that its branch does not."""

import re
from collections.abc import Collection, Mapping

from imbridge.runner.repository import Repository
from imbridge.runner.workspace.changes import Changes
from imbridge.runner.workspace.files import stamps
from imbridge.runner.workspace.git import CopyGit, terminated
from imbridge.runner.workspace.record import Part

# Ignored files that a tool makes again. Any other may be what the task was for.
_CACHES = (
    *("node_modules/", ".venv/", "venv/", "__pycache__/", "*.pyc", "*.egg-info/", ".tox/", ".nox/"),
    *(".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".coverage", ".cache/"),
    *(".gradle/", ".next/", ".turbo/", ".parcel-cache/", ".eslintcache", "*.tsbuildinfo"),
    *("**/target/debug/", "**/target/CACHEDIR.TAG", ".rustc_info.json", "*.o", ".DS_Store"),
)
_LEFT_DETACHED = re.compile(r"^checkout: moving from ([0-9a-f]{40,64}) to ", re.MULTILINE)


async def has_loose_files(
    git: CopyGit, part: Part, carried: Mapping[str, str], nested: Collection[str]
) -> bool:
    """`carried` and `nested` are relative to this repository."""
    changes = await Changes.read(git)
    if changes or changes.head != part.head:
        return True
    others = await git.fields("ls-files", "-z", "--others", *(f"-x{name}" for name in _CACHES))
    found = stamps(git.root, (path for path in (*others, *changes.secrets) if path not in nested))
    return any(carried.get(path) != stamp for path, stamp in found.items())


async def has_loose_commits(git: CopyGit, part: Part) -> bool:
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


def has_loose_large_files(git: CopyGit, owners: Repository) -> bool:
    """Git LFS keeps their content outside the commits, so a delivery does not bring it."""
    store = git.root / ".git"
    objects = (file.relative_to(store) for file in store.glob("lfs/objects/*/*/*"))
    return any(not (owners.common_dir / name).exists() for name in objects)
