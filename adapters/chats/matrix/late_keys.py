"""Events whose key has not come yet. Between servers, a key can be slower than its message."""

import json
import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from adapters.chats.matrix.wire import Event
from imbridge.ports.chat import Listener

if TYPE_CHECKING:
    from adapters.chats.matrix.encryption.room_keys import RoomKeys

PATIENCE_SECONDS = 15
_MOST_WAITING = 100


class LateKeys:
    """The events' ids are stored, since the position in the stream moves past them."""

    def __init__(self, listener: Listener, bot: str) -> None:
        self._listener = listener
        self._name = f"late-keys:{bot}"
        stored = json.loads(listener.recall(self._name) or "[]")
        # (room, event id, sender, session id): until when it waits
        self._waiting = {tuple(each): time.monotonic() + PATIENCE_SECONDS for each in stored}

    def hold(self, keys: "RoomKeys", room: str, event: Event) -> bool:
        """False if waiting would not help, or too many wait already."""
        entry = room, event.event_id, event.sender, event.session_id
        if event.type != "m.room.encrypted" or not event.session_id:
            return False
        if len(self._waiting) >= _MOST_WAITING or keys.has(room, event.sender, event.session_id):
            return False
        self._waiting.setdefault(entry, time.monotonic() + PATIENCE_SECONDS)
        self._save()
        return True

    def due(self, keys: "RoomKeys | None") -> Iterator[tuple[str, str]]:
        """The room and id of each that can be read now, or never. It stays if the caller raises."""
        for entry, deadline in list(self._waiting.items()):
            room, event_id, sender, session_id = entry
            if not keys or time.monotonic() >= deadline or keys.has(room, sender, session_id):
                yield room, event_id
                del self._waiting[entry]
                self._save()

    def poll_seconds(self, longest: int) -> int:
        waits = (math.ceil(deadline - time.monotonic()) for deadline in self._waiting.values())
        return max(0, min([longest, *waits]))

    def _save(self) -> None:
        self._listener.remember(self._name, json.dumps(list(self._waiting)))
