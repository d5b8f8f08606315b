"""Where the log ends, noted in a small file beside it: a chain alone cannot show a lost end."""

import json
import os
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from imbridge.audit.record import NO_HASH

# Always the same size and within one sector, so that rewriting it needs no space and cannot tear.
_SIZE = 512


class Head(NamedTuple):
    """The last record at some moment, and the size that the log had with it."""

    seq: int = 0
    hash: str = NO_HASH
    size: int = 0


class Anchor(NamedTuple):
    """How far the log had got, kept beside it so that a cut shows."""

    synced: Head = Head()
    written: Head = Head()  # later, if records have been written without waiting for the disk


def anchor_path(log: Path) -> Path:
    return log.with_suffix(".head")


def read_anchor(log: Path) -> Anchor | None:
    """None if it is missing or damaged."""
    try:
        checksum, _, content = anchor_path(log).read_bytes().strip().partition(b" ")
        if int(checksum, 16) != zlib.crc32(content):
            return None
        boot, synced, written = json.loads(content)
        # A power cut may take records that were never synced, and that is not tampering.
        return Anchor(Head(*synced), Head(*(written if boot and boot == _boot() else synced)))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def write_anchor(log: Path, anchor: Anchor, *, sync: bool = False) -> None:
    content = json.dumps([_boot(), *anchor]).encode()
    line = (b"%08x %s" % (zlib.crc32(content), content)).ljust(_SIZE - 1) + b"\n"
    with os.fdopen(os.open(anchor_path(log), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(line)
        if sync:
            file.flush()
            os.fsync(file)


@cache
def _boot() -> str | None:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return None
