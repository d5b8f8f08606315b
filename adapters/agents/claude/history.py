"""The sessions that the owner has had with Claude Code in a terminal."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from adapters.agents.claude.channel import Json
from imbridge.ports.agent import PastSession

_MOST = 20
_TITLE_LENGTH = 80
_WINDOW = 2**18  # bytes read at each end of a transcript, which may be hundreds of megabytes
_LONGEST_NAME = 200  # Claude Code cuts a longer folder name here, and adds a hash


def terminal_sessions(config: Path, folder: Path) -> list[PastSession]:
    folder = folder.resolve()
    # Every UTF-16 unit that is not an ASCII letter or digit becomes a dash.
    name = re.sub("[^a-zA-Z0-9]", lambda c: "-" * (len(c[0].encode("utf-16-le")) // 2), str(folder))
    pattern = name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}*"
    sessions: list[PastSession] = []
    for changed_at, path in sorted(_dated(config / "projects", pattern), reverse=True):
        with suppress(OSError):
            if title := _title(list(_records(path)), folder):
                sessions.append(PastSession(str(path.absolute()), title, changed_at))
        if len(sessions) == _MOST:
            break
    return sessions


def _dated(projects: Path, pattern: str) -> Iterator[tuple[float, Path]]:
    for path in projects.glob(f"{pattern}/*.jsonl"):
        with suppress(OSError):
            yield path.stat().st_mtime, path


def _records(path: Path) -> Iterator[Json]:
    with path.open("rb") as file:
        start = file.read(_WINDOW)
        file.seek(max(len(start), os.fstat(file.fileno()).st_size - _WINDOW))
        lines = (start + file.read(_WINDOW)).splitlines()
    for line in lines:
        with suppress(ValueError):
            if isinstance(record := json.loads(line), dict):
                yield record


def _title(records: list[Json], folder: Path) -> str | None:
    """None if nothing was asked, or if the session is of another folder with a like name."""
    if next((record["cwd"] for record in records if "cwd" in record), None) != str(folder):
        return None
    names = (r.get(key) for key in ("customTitle", "aiTitle") for r in reversed(records))
    title = next(filter(None, names), None) or next(filter(None, map(_typed, records)), None)
    if not isinstance(title, str):
        return None
    line = " ".join(title.split())
    return line if len(line) <= _TITLE_LENGTH else f"{line[: _TITLE_LENGTH - 1]}…"


def _typed(record: Json) -> str | None:
    match record:
        case {"isMeta": True} | {"isSidechain": True}:
            return None
        case {"type": "user", "message": {"content": str(text) | [*_, {"text": str(text)}]}}:
            return None if text.startswith("<") else text  # slash commands are stored as tags
    return None
