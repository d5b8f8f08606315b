"""Follow a group that becomes a supergroup, which gives it a new id and numbers messages afresh.

The rest of the bridge goes on using the first id, so its tasks, cards and schedules need no change.
"""

import json
import logging
from typing import Any

from imbridge.ports.chat import KeepsAliases, Listener

_log = logging.getLogger(__name__)
_NOTE = "upgraded groups"
_SHIFT = 2**32  # added to a supergroup's message ids, which fit in 32 bits, to keep them apart


class Upgrades:
    """Translates the ids of upgraded groups and their messages, to and from Telegram."""

    def __init__(self) -> None:
        self._new_ids: dict[str, str] = {}  # by the first id
        self._first_ids: dict[str, str] = {}
        self._listener: Listener | None = None

    def keep_with(self, listener: Listener) -> None:
        """Load the upgrades of earlier runs, and store all from now on."""
        self._listener = listener
        for first, new in (json.loads(listener.recall(_NOTE) or "{}") | self._new_ids).items():
            self._add(first, new)

    def learn(self, first: object, new: object) -> None:
        if self._new_ids.get(str(first)) != str(new):
            _log.info("Telegram's group %s is now the supergroup %s; either id works", first, new)
            self._add(str(first), str(new))

    def outgoing(self, request: dict[str, Any]) -> dict[str, Any]:
        """A message from before the upgrade can be neither edited nor replied to."""
        new = self._new_ids.get(str(request.get("chat_id")))
        if new is None or int(request.get("message_id") or _SHIFT) < _SHIFT:
            return request
        request = {**request, "chat_id": new}
        if request.get("message_id"):
            request["message_id"] = int(request["message_id"]) - _SHIFT
        if (reply := request.pop("reply_parameters", None)) and reply["message_id"] > _SHIFT:
            to = reply["message_id"] - _SHIFT
            request["reply_parameters"] = {"message_id": to, "allow_sending_without_reply": True}
        return request

    def as_now(self, room: str, message: str) -> tuple[int, int]:
        """The ids by which Telegram knows a message."""
        request = self.outgoing({"chat_id": room, "message_id": message})
        return int(request["chat_id"]), int(request["message_id"])

    def incoming(self, value: object) -> None:
        """Change an update or a result in place."""
        if not isinstance(value, dict):
            return
        if isinstance(chat := value.get("chat"), dict):
            if new := value.get("migrate_to_chat_id"):
                self.learn(chat.get("id"), new)
            if first := value.get("migrate_from_chat_id"):
                self.learn(first, chat.get("id"))
            if first := self._first_ids.get(str(chat.get("id"))):
                chat["id"] = int(first)
                if value.get("message_id"):
                    value["message_id"] += _SHIFT
        for inner in value.values():
            self.incoming(inner)

    def _add(self, first: str, new: str) -> None:
        self._new_ids[first], self._first_ids[new] = new, first
        if self._listener:
            self._listener.remember(_NOTE, json.dumps(self._new_ids))
        if isinstance(self._listener, KeepsAliases):
            self._listener.add_alias(first, new)
