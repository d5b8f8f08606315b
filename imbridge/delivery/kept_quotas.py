"""Carry a chat's use of its quotas from a stop to the next start.

A crash loses it. To prevent that, every message would need a write.
"""

import json
from contextlib import suppress

from imbridge.delivery.pacing import Quotas
from imbridge.store import Store, StoreError


def save_quotas(store: Store, chat: str, quotas: Quotas) -> None:
    if used := quotas.in_use():
        with suppress(StoreError):  # a full disk must not hold up the stop
            store.notes.set(_note(chat), json.dumps([store.clock.now(), used]))


def restore_quotas(store: Store, chat: str, quotas: Quotas) -> None:
    if note := store.notes.get(_note(chat)):
        saved_at, used = json.loads(note)
        quotas.restore(used, age=max(0, store.clock.now() - saved_at))


def _note(chat: str) -> str:
    return f"quotas of {chat}"
