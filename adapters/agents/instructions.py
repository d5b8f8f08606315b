"""Standing instructions, such as `AGENTS.md`, for agents that are told not to trust a repository.

The bridge reads them outside the sandbox, so no link may lead it to a secret.
"""

import asyncio
import os
import stat
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from adapters.agents.homes import owners_text, repository_root
from imbridge.ports.agent import Launch

_FOR_ANY_AGENT = ("AGENTS.md", "CLAUDE.md")
_OVERRIDE = "AGENTS.override.md"
_LONGEST = 32 * 2**10  # bytes of one file, which is Codex's own limit, and of all nested ones
_MOST_FOLDERS = 20_000
_MOST_NAMED = 200
_NOT_THE_PROJECTS = ("node_modules", "vendor", "site-packages", "target", "__pycache__")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


def standing(owners_file: Path, workspace: Path, names: Sequence[str]) -> str:
    """The owner's instructions, then the repository's, from its root to the workspace."""
    root = repository_root(workspace)
    texts = [owners_text(owners_file)]
    for folder in reversed((workspace, *workspace.parents)):
        for name in names:
            if text := document(folder / name, root):
                texts.append(f"# From {folder / name}\n\n{text}")
                break
    return "\n\n".join(filter(None, texts))


async def with_nested(launch: Launch, *own_names: str) -> Launch:
    """Add those of the workspace's subfolders to the brief."""
    parts = await asyncio.to_thread(nested, launch.folders.workspace, *own_names)
    return replace(launch, brief="\n\n".join(filter(None, (launch.brief, *parts))))


def nested(workspace: Path, *own_names: str) -> list[str]:
    """The nearest ones whole, and only the names of those that do not fit."""
    root, room = repository_root(workspace), _LONGEST
    unread: list[str] = []
    parts, seen = [], set()
    for file in _files_below(workspace, (*own_names, *_FOR_ANY_AGENT)):
        text = document(file, root)
        if not text or (file.parent, text) in seen:  # one name is often a link to the other
            continue
        seen.add((file.parent, text))
        name = Path(os.fsencode(file.relative_to(workspace)).decode(errors="replace"))
        if (size := len(text.encode())) < room:
            room -= size
            parts.append(f"# From {name}, for work in {name.parent}/\n\n{text}")
        elif len(unread) < _MOST_NAMED:
            unread.append(f"- {name}")
    if unread:
        parts.append("\n".join(("Read each of these before you work in its folder:", *unread)))
    return parts


def _files_below(workspace: Path, names: Sequence[str]) -> Iterator[Path]:
    waiting = deque([str(workspace)])
    for number in range(_MOST_FOLDERS):
        if not waiting:
            return
        try:
            with os.scandir(folder := waiting.popleft()) as listing:
                is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        except OSError:
            continue
        if number and not is_folder.keys().isdisjoint(_ENVIRONMENT_MARKS):
            continue
        found = [name for name in names if number and name in is_folder]
        yield from (Path(folder, n) for n in found if n != "AGENTS.md" or _OVERRIDE not in found)
        waiting += sorted(
            f"{folder}/{name}"
            for name, descend in is_folder.items()
            if descend and not name.startswith(".") and name not in _NOT_THE_PROJECTS
        )


def document(path: Path, root: Path, longest: int = _LONGEST) -> str:
    """Empty unless the path leads to a Markdown file inside the repository."""
    root, real = root.resolve(), Path(os.path.realpath(path))
    if real.suffix != ".md" or not real.is_relative_to(root):
        return ""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        with ExitStack() as stack:
            # Step by step, since a command could swap in a link after the check above.
            stack.callback(os.close, opened := os.open(root, flags))
            for name in real.relative_to(root).parts:
                stack.callback(os.close, opened := os.open(name, flags, dir_fd=opened))
            if not stat.S_ISREG(os.fstat(opened).st_mode):
                return ""
            return os.read(opened, longest).decode("utf-8-sig", errors="replace")
    except OSError:
        return ""
