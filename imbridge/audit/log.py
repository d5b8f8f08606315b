"""Write the log, and pick it up again after a crash without covering up what happened to it."""

import fcntl
import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from imbridge.audit.anchor import Anchor, Head, anchor_path, read_anchor, write_anchor
from imbridge.audit.record import (
    DAMAGE,
    OWN_FIELDS,
    TORN,
    AuditError,
    Value,
    is_torn,
    line_ending,
    parse,
    seal,
)
from imbridge.util.clock import SYSTEM_CLOCK, Clock
from imbridge.util.signal import Signal

_log = logging.getLogger(__name__)
_sync_data = getattr(os, "fdatasync", os.fsync)  # macOS has only the second


class AuditLog:
    """The hash-chained log. It is opened for each record, in case it was moved or replaced."""

    def __init__(self, path: Path, mask: Callable[[str], str], clock: Clock = SYSTEM_CLOCK) -> None:
        self.appended: Signal[str] = Signal()  # with the record's kind
        self._path = path
        self._clock = clock
        self._mask = mask
        self._anchor = Anchor()
        self._left_as: tuple[int, int] | None = None  # the file's inode and size
        with self._opened() as log:
            os.fchmod(log, 0o600)

    def append(self, kind: str, *, durable: bool = True, **fields: Value) -> str:
        """Return the record's hash once it is on disk, or, if not `durable`, on its way there."""
        if taken := OWN_FIELDS & fields.keys():
            raise AuditError(f"a record cannot have its own {', '.join(sorted(taken))}")
        masked = {name: self._masked(value) for name, value in fields.items()}
        with self._opened() as log:
            digest = self._write(log, kind, masked, durable=durable)
        self.appended.send(kind)
        return digest

    def try_append(self, kind: str, **fields: Value) -> None:
        """For an event that authorizes nothing, and so goes on if the log cannot be written."""
        try:
            self.append(kind, durable=False, **fields)
        except AuditError as error:
            _log.error("A %s record was lost: %s", kind, error)

    def close(self) -> None:
        """Bring everything to the disk, if it will take it."""
        with suppress(AuditError), self._opened() as log:
            _sync_data(log)
            self._anchor = Anchor(self._anchor.written, self._anchor.written)
            write_anchor(self._path, self._anchor, sync=True)

    def _masked(self, value: Value) -> Value:
        if isinstance(value, str):
            return self._mask(value)
        if value is None or isinstance(value, int | float):
            return value
        return [self._mask(item) for item in value]

    @contextmanager
    def _opened(self) -> Iterator[int]:
        try:
            log = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                fcntl.flock(log, fcntl.LOCK_EX)
                known, self._left_as = self._left_as, None
                if _identity(log) != known:
                    self._recover(log)
                yield log
                self._left_as = _identity(log)
            finally:
                os.close(log)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise AuditError(f"cannot write to {self._path}: {cause}") from error

    def _write(self, log: int, kind: str, fields: Mapping[str, Value], *, durable: bool) -> str:
        last = self._anchor.written
        now = datetime.fromtimestamp(self._clock.now(), UTC)
        line, digest = seal(last.seq + 1, now, kind, fields, last.hash)
        size = os.fstat(log).st_size
        head = Head(last.seq + 1, digest, size + len(line))
        anchor = Anchor(head if durable else self._anchor.synced, head)
        try:
            while line:
                line = line[os.write(log, line) :]
            if durable:
                _sync_data(log)
            # Not synced: after a power cut the anchor may be behind the log, but never ahead.
            write_anchor(self._path, anchor)
        except OSError:
            with suppress(OSError):  # what stays is then repaired as a torn line
                os.ftruncate(log, size)
            raise
        self._anchor = anchor
        return digest

    def _recover(self, log: int) -> None:
        """Find the end of the chain. Of a sound log, this reads only what follows the anchor."""
        size = os.fstat(log).st_size
        stored = read_anchor(self._path)
        anchor = max(stored or Anchor(), self._anchor, key=lambda known: known.written.seq)
        head = anchor.written
        damage = None
        if not _holds(log, head):
            damage = f"record {head.seq} was gone or had moved: the log was cut, changed or deleted"
        elif stored is None and size and not head.seq:
            damage = f"{anchor_path(self._path).name} was missing, so the end may have been cut off"
        elif stored is None:
            write_anchor(self._path, anchor, sync=True)
        head, sound = _follow(log, head, damaged=damage is not None)
        self._anchor = Anchor(anchor.synced, head)
        torn = self._set_aside(log, sound, size) if sound < size else None
        if damage:
            self._write(log, DAMAGE, {"reason": damage}, durable=True)
        if torn:
            self._write(log, TORN, torn, durable=True)
        if not size:
            _sync_folder(self._path.parent)

    def _set_aside(self, log: int, start: int, end: int) -> dict[str, Value]:
        """Move a torn end into a file of its own, so that each line of the log stays JSON."""
        torn = os.pread(log, end - start, start)
        digest = hashlib.sha256(torn).hexdigest()
        path = self._path.with_suffix(f".torn-{digest[:12]}")
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(torn)
            file.flush()
            os.fsync(file)
        _sync_folder(path.parent)
        os.ftruncate(log, start)
        return {"file": path.name, "bytes": len(torn), "sha256": digest}


def _identity(log: int) -> tuple[int, int]:
    status = os.fstat(log)
    return status.st_ino, status.st_size


def _holds(log: int, head: Head) -> bool:
    ending = line_ending(head.hash)
    return not head.seq or os.pread(log, len(ending), max(0, head.size - len(ending))) == ending


def _follow(log: int, head: Head, *, damaged: bool) -> tuple[Head, int]:
    """The latest record, and where the torn end starts or the file ends."""
    offset = 0 if damaged else head.size
    with open(log, "rb", closefd=False) as file:
        file.seek(offset)
        for line in file:
            # The whole lines of a damaged log stay where they are, whatever is in them.
            if not line.endswith(b"\n") or (is_torn(line) and not damaged):
                break
            offset += len(line)
            if (record := parse(line)) and record.seq > head.seq:
                head = Head(record.seq, record.hash, offset)
    return head, offset


def _sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
