"""The sync loop. The stored position moves past an event only once the core has it."""

import logging
from collections.abc import Sequence
from typing import NoReturn

from adapters.chats.matrix.api import Api, Rejected
from adapters.chats.matrix.inbound import MESSAGE_TYPES, Reader
from adapters.chats.matrix.invitations import Invitations
from adapters.chats.matrix.rooms import STATE_TYPES, Room, Rooms
from adapters.chats.matrix.wire import Event, Sync, Timeline
from adapters.chats.shared.background import BackgroundCalls, best_effort
from imbridge.ports.chat import Click, Listener, Message
from imbridge.ports.settings import Language

_log = logging.getLogger(__name__)
_POLL_SECONDS = 25
_LONGEST_GAP = 10_000  # events in one room
_NOTHING = {"not_types": ["*"]}
_EVENTS = {"types": [*MESSAGE_TYPES, *STATE_TYPES, "m.reaction", "m.room.encrypted"]}
_FILTER = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {
        "timeline": {**_EVENTS, "limit": 50},
        "state": _NOTHING,
        "ephemeral": _NOTHING,
        "account_data": _NOTHING,
    },
}
_ENCRYPTED: dict[Language, str] = {
    "en": "This room is encrypted, so I cannot read it and will not answer here. "
    "Invite me to a room without encryption.",
    "zh": "此房间已加密，我无法读取消息，也不会在这里回复。请邀请我加入未加密的房间。",
}


class Syncer:
    """Polls the homeserver, and hands each event to the core."""

    def __init__(
        self,
        api: Api,
        rooms: Rooms,
        background: BackgroundCalls,
        listener: Listener,
        language: Language,
    ) -> None:
        self._api = api
        self._rooms = rooms
        self._listener = listener
        self._language = language
        self._invitations = Invitations(api, background, listener)
        self._name = f"position:{api.user_id}"

    async def run(self) -> NoReturn:
        position = self._listener.recall(self._name) or await self._start_from_now()
        seconds = 0  # the first poll returns at once, to show that the chat is up
        while True:
            try:
                sync = await self._api.sync(position, seconds, _FILTER)
            except Rejected as refusal:
                if refusal.status != 400:
                    raise
                _log.warning("starting from now, not from the stored position: %s", refusal)
                sync = await self._present()
            self._listener.alive()
            self._invitations.review(sync)
            for room_id in sync.left:
                self._rooms.changed(room_id)
            for room_id, joined in sync.joined.items():
                await self._catch_up(room_id, joined.timeline, position)
            if sync.next_batch != position:
                position = sync.next_batch
                self._listener.remember(self._name, position)
            seconds = _POLL_SECONDS

    async def _start_from_now(self) -> str:
        sync = await self._present()
        self._invitations.review(sync)
        self._listener.remember(self._name, sync.next_batch)
        return sync.next_batch

    async def _present(self) -> Sync:
        """The position now and the open invitations, without any room's history."""
        sync = await self._api.sync(None, 0, _FILTER)
        return sync.model_copy(update={"joined": {}})

    async def _catch_up(self, room_id: str, timeline: Timeline, since: str) -> None:
        if timeline.limited or any(event.state_key is not None for event in timeline.events):
            self._rooms.changed(room_id)
        try:
            room = await self._rooms.get(room_id)
            if room.encrypted:
                await self._say_encrypted(room_id)
                return
            events = await self._with_gap(room_id, timeline, since)
        except Rejected as refusal:  # the bot has been removed since
            _log.warning("skipped events in %s: %s", room_id, refusal)
            return
        reader, admits = Reader(self._api, room), self._listener.admits
        for event in self._since_arrival(room, events):
            match await reader.read(event):
                # An answer to another bot's notice could start an endless exchange.
                case Message(sender=sender) as message if not sender.doubt or admits(sender.id):
                    await self._listener.accept(message)
                case Click() as click:
                    await self._listener.click(click)

    async def _with_gap(self, room_id: str, timeline: Timeline, since: str) -> list[Event]:
        """A sync holds only a room's latest events. Fetch those between it and the one before."""
        events = list(timeline.events)
        position = timeline.prev_batch if timeline.limited else None
        while position and self._latest(events, "join") is None:
            if len(events) >= _LONGEST_GAP:
                _log.warning("read only the latest %d events in %s", len(events), room_id)
                break
            page = await self._api.between(room_id, position, since, _EVENTS)
            events[:0] = reversed(page.chunk)
            position = page.end if page.end != position else None
        return events

    def _since_arrival(self, room: Room, events: Sequence[Event]) -> Sequence[Event]:
        """Drop the history that comes with a room on joining it."""
        start = self._latest(events, "join")
        # A direct chat's first message is sent together with the invitation.
        if (
            start
            and room.direct
            and (invited := self._latest(events[:start], "invite")) is not None
        ):
            start = invited
        return events[start:]

    def _latest(self, events: Sequence[Event], membership: str) -> int | None:
        bot = self._api.user_id
        return max((n for n, e in enumerate(events) if e.makes(bot, membership)), default=None)

    async def _say_encrypted(self, room_id: str) -> None:
        name = f"told-encrypted:{room_id}"
        if not self._listener.recall(name):
            notice = {"msgtype": "m.notice", "body": _ENCRYPTED[self._language], "m.mentions": {}}
            async with best_effort("tell a Matrix room that it is encrypted"):
                await self._api.send(room_id, "m.room.message", notice, name)
                self._listener.remember(name, "yes")
