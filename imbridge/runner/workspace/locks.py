"""Lock files that git leaves behind when a turn or the bridge is ended at the wrong moment."""

import asyncio
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from imbridge.runner.workspace.files import discard

_STALE_SECONDS = 10
_NO_LOCKS = ("objects", "lfs", "hooks")


def locks_in(root: Path) -> Iterator[str]:
    for folder, below, files in os.walk(root / ".git"):
        if "HEAD" in files:
            below[:] = [name for name in below if name not in _NO_LOCKS]
        found = (Path(folder, name) for name in files if name.endswith(".lock"))
        yield from (str(file.relative_to(root)) for file in found)


async def clear_locks(root: Path, locks: Iterable[str], *, abandoned: bool = False) -> None:
    """Unless they are known to be `abandoned`, a git at work gets time to finish."""
    for lock in list(locks):
        with suppress(FileNotFoundError, NotADirectoryError):
            stale_at = min((root / lock).lstat().st_mtime, time.time()) + _STALE_SECONDS
            while not abandoned and time.time() < stale_at:
                await asyncio.sleep(0.05)
                (root / lock).lstat()
            discard(root, lock)
