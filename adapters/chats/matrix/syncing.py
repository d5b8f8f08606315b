"""The sync loop. The stored position moves past an event only once the core has it."""

import logging
from collections.abc import Sequence
from typing import NoReturn

from adapters.chats.matrix.api import Api, Rejected
from adapters.chats.matrix.ignoring import Ignored
from adapters.chats.matrix.inbound import MESSAGE_TYPES, Reader
from adapters.chats.matrix.invitations import Invitations
from adapters.chats.matrix.late_keys import LateKeys
from adapters.chats.matrix.protection import Protection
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
    "en": "This room is encrypted, and I have no keys for it, so I will not answer here. "
    "My owner can see why with imbridge doctor.",
    "zh": "此房间已加密，而我没有密钥，不会在这里回复。"
    "我的所有者可以运行 imbridge doctor 查看原因。",
}


class Syncer:
    """Polls the homeserver, and hands each event to the core."""

    def __init__(
        self,
        api: Api,
        rooms: Rooms,
        protection: Protection,
        background: BackgroundCalls,
        listener: Listener,
        language: Language,
    ) -> None:
        self._api = api
        self._rooms = rooms
        self._protection = protection
        self._ignored = Ignored(listener, api.user_id)
        self._late = LateKeys(listener, api.user_id)
        self._listener = listener
        self._language = language
        self._invitations = Invitations(api, background, listener)
        self._name = f"position:{api.user_id}"

    async def run(self) -> NoReturn:
        await self._protection.start(self._listener)
        machine = self._protection.machine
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
            if machine:
                await machine.take(sync)
            self._listener.alive()
            self._invitations.review(sync)
            for room_id in sync.left:
                self._rooms.changed(room_id)
            for room_id, joined in sync.joined.items():
                if joined.timeline.limited or any(
                    event.state_key is not None for event in joined.timeline.events
                ):
                    self._rooms.changed(room_id)
            for room_id, event_id in self._late.due(machine.room_keys if machine else None):
                await self._read_late(room_id, event_id)
            for room_id, joined in sync.joined.items():
                await self._catch_up(room_id, joined.timeline, position)
            if sync.next_batch != position:
                position = sync.next_batch
                self._listener.remember(self._name, position)
            seconds = self._late.poll_seconds(_POLL_SECONDS)

    async def _start_from_now(self) -> str:
        sync = await self._present()
        if self._protection.machine:
            await self._protection.machine.take(sync)
        self._invitations.review(sync)
        self._listener.remember(self._name, sync.next_batch)
        return sync.next_batch

    async def _present(self) -> Sync:
        """The position now and the open invitations, without any room's history."""
        sync = await self._api.sync(None, 0, _FILTER)
        if self._protection.machine:
            self._protection.machine.devices.changed()
        return sync.model_copy(update={"joined": {}})

    async def _catch_up(self, room_id: str, timeline: Timeline, since: str) -> None:
        machine = self._protection.machine
        try:
            room = await self._rooms.get(room_id)
            if room.encrypted and not machine:
                await self._say_encrypted(room_id)
                return
            events = await self._with_gap(room_id, timeline, since)
        except Rejected as refusal:  # the bot has been removed since
            _log.warning("skipped events in %s: %s", room_id, refusal)
            return
        for event in self._since_arrival(room, events):
            if not (
                machine and room.encrypted and self._late.hold(machine.room_keys, room_id, event)
            ):
                await self._hand_over(room, await self._protection.open(room, event))

    async def _read_late(self, room_id: str, event_id: str) -> None:
        try:
            room = await self._rooms.get(room_id)
        except Rejected:  # the bot has been removed since
            return
        if event := await self._protection.fetch(room, event_id):
            await self._hand_over(room, event)

    async def _hand_over(self, room: Room, event: Event) -> None:
        admits = self._listener.admits
        match await Reader(self._api, self._protection, room).read(event):
            # An answer to another bot's notice could start an endless exchange.
            case Message(sender=sender) as message if not sender.doubt or admits(sender.id):
                await self._listener.accept(message)
            case Click() as click:
                await self._listener.click(click)
            case None if event.doubt:
                await self._ignored.report(room, event)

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
