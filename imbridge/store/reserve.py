"""Space set aside on the state folder's disk, so that people can still act once it is full."""

import logging
import os
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

_STEP = 2**18  # bytes; enough to store a request, and to record its call and its approval
_LARGEST = 8 * _STEP
_SHARE = 8  # it takes at most this fraction of the free space
_FULL_BELOW = 2 * _STEP  # so that giving up a step does not pass for room


class Reserve:
    """A file that holds spare disk space. It shrinks in steps, as a command may take it all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / "reserve"

    @property
    def disk_is_full(self) -> bool:
        return self._free() < _FULL_BELOW

    def make_room(self, *, starting: bool = False) -> None:
        """Free up to one step, if the disk has less. The last step is kept for a restart."""
        if (needed := _STEP - self._free()) <= 0:
            return
        size, kept = self._size(), 0 if starting else _STEP
        if size > kept:
            with suppress(OSError):  # the write that follows fails, and says so
                os.truncate(self._file, max(kept, int(size - needed)))

    def refill(self) -> None:
        """Blocks while it writes."""
        size, free = self._size(), self._free()
        missing = int(min(_LARGEST - size, (size + free) / _SHARE - size, free - _FULL_BELOW))
        if missing <= 0:
            return
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
        try:
            with os.fdopen(os.open(self._file, flags, 0o600), "wb") as file:
                file.write(os.urandom(missing))  # zeros take no space on a disk that compresses
        except OSError as error:
            log.debug("No space could be set aside: %s", error)

    def _size(self) -> int:
        try:
            return self._file.stat().st_size
        except OSError:
            return 0

    def _free(self) -> float:
        """Unlimited where the file system does not say."""
        try:
            disk = os.statvfs(self.folder)
        except OSError:
            return float("inf")
        blocks = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
        return blocks * disk.f_frsize if disk.f_blocks else float("inf")
