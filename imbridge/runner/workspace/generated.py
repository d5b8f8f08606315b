"""Environments, caches and build output, which are never committed, ignored or not."""

import asyncio
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from imbridge.policy.secret_files import any_of
from imbridge.runner.environments import is_environment
from imbridge.runner.workspace.git import Git

_CACHE = any_of("""
    __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .eggs *.egg-info
    .gradle .next .nuxt .turbo .parcel-cache .nyc_output .pnpm-store
    *.pyc .coverage .eslintcache *.tsbuildinfo nohup.out
""")
_PYTHON = ("pyproject.toml", "setup.py")
# These are ordinary names, which mean output only beside the file of a tool that writes there.
_OUTPUT = {
    "dist": (*_PYTHON, "package.json"),
    "build": (*_PYTHON, "package.json", "build.gradle", "build.gradle.kts", "CMakeLists.txt"),
    "target": ("Cargo.toml", "pom.xml"),
    "coverage": ("package.json",),
    "htmlcov": _PYTHON,
}


def is_cache(path: str) -> bool:
    """Nobody would miss it, so the chat is not told."""
    return bool(_CACHE.match(Path(path).name))


async def find_generated(
    git: Git, root: Path, paths: Collection[str], commits: Collection[str]
) -> dict[str, str]:
    """For each of the new `paths` that is generated, the outermost such folder, or itself."""
    if not paths:
        return {}
    candidates = await asyncio.to_thread(_candidates, root, paths)
    names = {name for each in candidates.values() for name in each}
    found = await git.existing(f"{commit}:{name}" for commit in commits for name in names)
    tracked = {name.partition(":")[2] for name in found}
    chosen = ((path, [n for n in each if n not in tracked]) for path, each in candidates.items())
    return {path: untracked[0] for path, untracked in chosen if untracked}


def steps_to(path: str) -> Iterator[str]:
    """The folders above it, outermost first, and then itself."""
    parts = path.rstrip("/").split("/")
    return ("/".join(parts[:count]) for count in range(1, len(parts) + 1))


def _candidates(root: Path, paths: Iterable[str]) -> dict[str, list[str]]:
    is_generated: Callable[[str], bool] = functools.cache(lambda name: _is_generated(root / name))
    return {path: found for path in paths if (found := list(filter(is_generated, steps_to(path))))}


def _is_generated(path: Path) -> bool:
    if _CACHE.match(path.name) or is_environment(path) or os.path.lexists(path / "CACHEDIR.TAG"):
        return True
    beside = (path.with_name(name) for name in _OUTPUT.get(path.name, ()))
    return any(map(os.path.lexists, beside)) and not path.is_file()
