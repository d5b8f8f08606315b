"""Watch the state folder's disk, and tell the owner when it is full."""

import asyncio
import logging

from imbridge.store import Store
from imbridge.store.reserve import Reserve

log = logging.getLogger(__name__)

_CHECK_SECONDS = 2


def full_disk(reserve: Reserve) -> str:
    return f"The disk that holds {reserve.folder} is full."


class DiskMonitor:
    """Saves what had to wait for room, and says when the disk is full."""

    def __init__(self, store: Store, reserve: Reserve) -> None:
        self._store = store
        self._reserve = reserve

    def warning(self) -> str:
        """For the owner's commands. Empty while all is well."""
        sentences: list[str] = []
        if self._reserve.disk_is_full:
            sentences += (
                full_disk(self._reserve),
                "Agents get no new work until there is room.",
                "`imbridge tasks` shows what tasks take.",
            )
        if self._store.is_behind:
            sentences.append(
                "Nothing can be saved now, so a restart may lift a pause or bring back queued work."
            )
        return " ".join(sentences)

    async def run(self) -> None:
        reserve, was_full = self._reserve, False
        while True:
            self._store.catch_up()
            if (full := reserve.disk_is_full) and not was_full:
                log.warning("%s", self.warning())
            elif was_full and not full:
                log.warning("The disk has room again.")
            was_full = full
            await asyncio.sleep(_CHECK_SECONDS)
            await asyncio.to_thread(reserve.refill)

    async def wait_for_room(self) -> None:
        while self._reserve.disk_is_full:
            await asyncio.sleep(_CHECK_SECONDS)
