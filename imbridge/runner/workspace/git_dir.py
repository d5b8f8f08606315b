"""A copy's `.git`, which shares nothing with the owner's that can be written.

A linked worktree would share the stash, the configuration and every branch.
"""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from imbridge.runner.repository import Repository
from imbridge.runner.workspace.files import empty, open_inside, write_inside
from imbridge.runner.workspace.objects import ObjectStore
from imbridge.runner.workspace.scan import Scan

_COPIED = ("shallow", "info/attributes", "info/exclude")
_LARGEST_LISTING = 2**24


def write_git_dir(root: Path, source: Scan, branch: str, start: str) -> None:
    """All but its configuration and objects, and only if no agent has worked in the copy."""
    owners = source.git.repository
    for name in ("objects/info", "refs/heads", "info", "hooks"):
        (root / ".git" / name).mkdir(parents=True, exist_ok=True)
    files = {name: _read(owners.common_dir / name) for name in _COPIED}
    files = {name: text for name, text in files.items() if text or name != "shallow"}
    files["info/sparse-checkout"] = _read(owners.git_dir / "info/sparse-checkout")
    files |= _refs(source.refs)
    files[f"refs/heads/{branch}"] = f"{start}\n"
    files["HEAD"] = f"ref: refs/heads/{branch}\n"
    for name, content in files.items():
        write_inside(root, f".git/{name}", os.fsencode(content))
    exclude(root, source.uncommitted)
    _copy_hooks(owners, root / ".git/hooks")


def use_store(root: Path, store: ObjectStore) -> None:
    write_inside(root, ".git/objects/info/alternates", os.fsencode(f"{store.objects}\n"))


def exclude(root: Path, paths: Iterable[str]) -> None:
    """So that the agent's own `git add -A` passes them by as well."""
    present = b""
    with suppress(FileNotFoundError), open_inside(root, ".git/info/exclude") as file:
        present = file.read(_LARGEST_LISTING)
    patterns = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
    known = set(present.split(b"\n"))
    if new := [line for line in map(os.fsencode, patterns) if line not in known]:
        write_inside(root, ".git/info/exclude", b"\n".join((present, *new, b"")))


def _read(file: Path) -> str:
    return os.fsdecode(file.read_bytes()) if file.is_file() else ""


def _refs(refs: Iterable[tuple[str, str, str]]) -> dict[str, str]:
    files, packed = {}, []
    for oid, name, symbolic in refs:
        if symbolic:
            files[name] = f"ref: {symbolic}\n"
        else:
            packed.append(f"{oid} {name}\n")
    return files | {"packed-refs": "".join(packed)}


def _copy_hooks(owners: Repository, copy: Path) -> None:
    empty(copy)
    hooks = owners.common_dir / "hooks"
    if hooks.is_dir():
        same_depth = owners.common_dir == owners.root / ".git"  # relative links still hold
        shutil.copytree(hooks, copy, same_depth, ignore=_unused_hooks, dirs_exist_ok=True)


def _unused_hooks(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.endswith(".sample") or not Path(folder, name).exists()]
