"""What the core is told of an event that does not count: who sent it and why, but not its words."""

import logging
import time
from dataclasses import replace

from adapters.chats.matrix import mentions, notices
from adapters.chats.matrix.inbound import MESSAGE_TYPES
from adapters.chats.matrix.rooms import Room
from adapters.chats.matrix.wire import Event
from imbridge.ports.chat import Listener, Message, MessageRef, Place

_log = logging.getLogger(__name__)
_REMINDER_SECONDS = 3600
_MOST_REMEMBERED = 1000


class Ignored:
    """The core refuses a message whose sender is in doubt, records that, and says why."""

    def __init__(self, listener: Listener, bot: str) -> None:
        self._listener = listener
        self._bot = bot
        self._told: dict[tuple[str, str], float] = {}

    async def report(self, room: Room, event: Event) -> None:
        if (
            event.sender == self._bot
            or event.state_key is not None
            or not self._matters(room, event)
        ):
            return
        _log.warning("ignored %r from %r: %s", event.event_id, event.sender, event.doubt)
        relation = event.relation
        thread = relation.event_id if relation.rel_type == "m.thread" else None
        ref = MessageRef(Place(room.id, thread, direct=room.direct), event.event_id)
        sender = replace(room.person(event.sender), doubt=event.doubt)
        await self._listener.accept(
            Message(event.event_id, ref, sender, "", event.origin_server_ts / 1000)
        )

    def _matters(self, room: Room, event: Event) -> bool:
        content, admitted = event.content, self._listener.admits(event.sender)
        if event.type == "m.room.encrypted":  # nobody can tell whom it was for
            return (admitted or room.direct) and event.relation.rel_type != "m.annotation"
        deleted = event.type == "m.room.message" and not content.msgtype
        # An answer to another bot's notice could start an endless exchange.
        if event.type not in MESSAGE_TYPES or deleted or content.body in notices.in_the_clear():
            return False
        _, named = mentions.without_mention(content, self._bot, room.person(self._bot).name)
        if room.direct or named or mentions.lists(content, self._bot):
            return admitted or content.msgtype != "m.notice"
        # A vote or a reply needs no mention, but most talk in a group is not for the bot.
        return admitted and self._is_due(room, event.sender)

    def _is_due(self, room: Room, user: str) -> bool:
        now, last = time.monotonic(), self._told.get((room.id, user))
        if last is not None and now - last < _REMINDER_SECONDS:
            return False
        if len(self._told) >= _MOST_REMEMBERED:
            self._told.clear()
        self._told[room.id, user] = now
        return True
