"""Carry a chat's use of its quotas from one run of the bridge to the next."""

import asyncio
import json
from contextlib import suppress

from imbridge.delivery.pacing import Quotas
from imbridge.store import Store, StoreError
from imbridge.util.clock import monotonic

_SAVE_SECONDS = 1  # a crash forgets this much, so that no message waits for a write


def _seconds_since(uptime: float) -> float:
    """At least this many. The time of day is no measure, since it can be set forward."""
    now = monotonic()
    rebooted = now < uptime
    return now if rebooted else now - uptime


class KeptQuotas:
    """Restores the use that was saved, and saves it shortly after each change."""

    def __init__(self, store: Store, chat: str, quotas: Quotas) -> None:
        self._store = store
        self._note = f"quotas of {chat}"
        self._quotas = quotas
        self._due: asyncio.TimerHandle | None = None
        if saved := store.notes.get(self._note):
            saved_at, used = json.loads(saved)
            quotas.restore(used, age=_seconds_since(saved_at))
        quotas.on_use = self._save_soon

    def save(self) -> None:
        """What has changed, if anything."""
        if self._due:
            self._due.cancel()
            self._due = None
            note = json.dumps([monotonic(), self._quotas.in_use()])
            with suppress(StoreError):  # at worst, the next run is throttled
                self._store.notes.set(self._note, note)

    def _save_soon(self) -> None:
        self._due = self._due or asyncio.get_running_loop().call_later(_SAVE_SECONDS, self.save)
