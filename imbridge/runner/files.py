"""Files on their way between a chat and a task, whose names and links cannot be trusted."""

import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from imbridge.policy.disk import Disk
from imbridge.policy.scope import Scope
from imbridge.ports.chat import File
from imbridge.ports.phrase import Problem, phrase

_LONGEST_NAME = 60  # characters, of up to four bytes each


def keep_attachment(folder: Path, file: File) -> Path:
    name = re.sub(r"[^\w.-]", "_", re.split(r"[/\\]", file.name)[-1])
    folder.mkdir(exist_ok=True)
    path = Path(
        tempfile.mkdtemp(prefix="", dir=folder), name[-_LONGEST_NAME:].lstrip(".-") or "file"
    )
    path.write_bytes(file.content)
    return path


def read_inside(scope: Scope, path: str, limit: int) -> File:
    with _open_inside(scope, path) as (name, file):
        content = file.read(limit + 1)
    _require_within(limit, path, len(content))
    return File(name, content)


def size_inside(scope: Scope, path: str, limit: int) -> int:
    with _open_inside(scope, path) as (_, file):
        size = os.fstat(file.fileno()).st_size
    _require_within(limit, path, size)
    return size


@contextmanager
def _open_inside(scope: Scope, path: str) -> Iterator[tuple[str, BinaryIO]]:
    """Its real name, and the file."""
    workspace, real = scope.workspace, Path(Disk(scope.mount).resolve(path))
    if not real.is_relative_to(workspace):
        raise Problem(phrase("`{path}` is outside the workspace.", path=path))
    try:
        with ExitStack() as stack:
            # Step by step, following no link: the agent could swap one in after the check above.
            opened = None
            top = scope.copy or workspace
            for name in (str(top), *real.relative_to(top).parts):
                opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=opened)
                stack.callback(os.close, opened)
            if opened is None or not stat.S_ISREG(os.fstat(opened).st_mode):
                raise Problem(phrase("`{path}` is not a regular file.", path=path))
            yield real.name, stack.enter_context(open(opened, "rb", closefd=False))
    except OSError as error:
        raise Problem(
            phrase("`{path}` cannot be read: {error}", path=path, error=error.strerror)
        ) from error


def _require_within(limit: int, path: str, size: int) -> None:
    if size > limit:
        raise Problem(phrase("`{path}` is larger than {size} MB.", path=path, size=limit // 10**6))
