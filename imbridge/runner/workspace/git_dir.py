"""A copy's `.git`: it borrows the owner's objects, and shares nothing that can be written.

A linked worktree would share the stash, the configuration and every branch.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from imbridge.runner.repository import Repository
from imbridge.runner.workspace.files import empty
from imbridge.runner.workspace.survey import BRIDGE_EMAIL, BRIDGE_NAME, Survey

# A conditional include may have set these for the project's place, which is not the copy's.
_BY_PLACE = re.compile(r"user\..*|core\.sshcommand")
_NOT_FOR_A_COPY = re.compile(
    r"core\.(bare|worktree|fsmonitor|splitindex|logallrefupdates)|(include|includeif)\..*"
    r"|extensions\.(worktreeconfig|refstorage|relativeworktrees)|remote\..*\.mirror|lfs\.storage"
)
_REMOTE_URL = re.compile(r"remote\..*\.(url|pushurl)")
_COPIED = ("shallow", "info/attributes", "info/exclude")


def write_git_dir(git_dir: Path, source: Survey, branch: str, start: str) -> None:
    """Only for a copy that no agent has worked in. Files are rewritten in place, for mounts."""
    owners = source.git.repository
    for name in ("objects/info", "refs/heads", "info", "hooks"):
        (git_dir / name).mkdir(parents=True, exist_ok=True)
    files = {
        name: _read(owners.common_dir / name)
        for name in _COPIED
        if (owners.common_dir / name).is_file()
    }
    files["info/sparse-checkout"] = _read(owners.git_dir / "info/sparse-checkout")
    files["info/exclude"] = files.get("info/exclude", "") + "".join(_exclusions(source))
    files["objects/info/alternates"] = f"{owners.common_dir / 'objects'}\n"
    files["config"] = "".join(_config_lines(_settings(source)))
    files |= _refs(source.refs)
    files[f"refs/heads/{branch}"] = f"{start}\n"
    files["HEAD"] = f"ref: refs/heads/{branch}\n"
    for name, content in files.items():
        (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (git_dir / name).write_bytes(os.fsencode(content))
    _copy_hooks(owners, git_dir / "hooks")


def _read(file: Path) -> str:
    return os.fsdecode(file.read_bytes()) if file.is_file() else ""


def _refs(listing: str) -> dict[str, str]:
    files, packed = {}, []
    for line in filter(None, listing.split("\n")):
        oid, name, *symbolic = filter(None, line.split(" "))
        if symbolic:
            files[name] = f"ref: {symbolic[0]}\n"
        elif not name.startswith("refs/heads/imbridge/"):
            packed.append(f"{oid} {name}\n")
    return files | {"packed-refs": "".join(packed)}


def _exclusions(source: Survey) -> Iterator[str]:
    """So that the agent's own `git add -A` passes them by as well."""
    for path in (*source.changes.secrets, *source.changes.repositories):
        yield "\n/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?")
    yield "\n"


def _settings(source: Survey) -> Iterator[tuple[str, str]]:
    yield from (("user.name", BRIDGE_NAME), ("user.email", BRIDGE_EMAIL))  # unless set below
    for scope, setting in zip(source.config[::2], source.config[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        local = scope in ("local", "worktree") and not _NOT_FOR_A_COPY.fullmatch(key)
        if _REMOTE_URL.fullmatch(key) and value and not re.match(r"[^/]*:|[/~]", value):
            path = source.git.repository.root / value
            value = str(path.resolve()) if path.exists() else value
        if local or _BY_PLACE.fullmatch(key):
            yield key, value if has_value else "true"
    yield "push.default", "current"  # the task's branch has no upstream


def _config_lines(settings: Iterable[tuple[str, str]]) -> Iterator[str]:
    for key, value in settings:
        group, _, name = key.rpartition(".")
        section, dot, subsection = group.partition(".")
        header = f"{section} {_quoted(subsection)}" if dot else section
        yield f"[{header}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'


def _copy_hooks(owners: Repository, copy: Path) -> None:
    empty(copy)
    hooks = owners.common_dir / "hooks"
    if hooks.is_dir():
        same_depth = owners.common_dir == owners.root / ".git"  # relative links still hold
        shutil.copytree(hooks, copy, same_depth, ignore=_unused_hooks, dirs_exist_ok=True)


def _unused_hooks(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.endswith(".sample") or not Path(folder, name).exists()]
