"""Read a file that an agent may have made a link, a pipe or endless."""

import os
import stat
from pathlib import Path


def plain_content(path: str | Path, limit: int, *, follow: bool = True) -> bytes | None:
    """None unless it is a plain file of at most `limit` bytes."""
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW)
    try:
        with open(path, "rb", opener=lambda name, _: os.open(name, flags)) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
                return None
            # Files in /proc pass for plain and empty, yet some block and some never end.
            if not status.st_size and not os.fstatvfs(file.fileno()).f_blocks:
                return None
            content = file.read(status.st_size + 1)
    except (OSError, ValueError):
        return None
    return content if content is not None and len(content) <= status.st_size else None
