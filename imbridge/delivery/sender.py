"""Send one chat's entries: each room has its own queue, ordered by priority."""

import asyncio
import heapq
import itertools
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from imbridge.common.codes import unique_id
from imbridge.delivery.pacing import Pacer, Window
from imbridge.ports.chat import (
    BadCredentials,
    Chat,
    ChatError,
    File,
    MessageRef,
    Part,
    Place,
    Refused,
    RetryAfter,
)
from imbridge.store import Store, StoreError
from imbridge.store.outbox import OutboxEntry
from imbridge.store.tasks import message_scope
from imbridge.util.background import Background
from imbridge.util.clock import Clock

log = logging.getLogger(__name__)

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 30
_TRIES_IN_LINE = 6  # after these, an entry no longer holds up the room's others


@dataclass(order=True, slots=True)
class PendingSend:
    """An entry on its way. `arrival` is its last message, or None if it will never arrive."""

    position: tuple[int, int]
    entry: OutboxEntry = field(compare=False)
    file: bytes | None = field(compare=False)
    sent: int = field(compare=False)
    arrival: asyncio.Future[MessageRef | None] = field(compare=False)
    failures: int = field(default=0, compare=False)
    tried_at: float | None = field(default=None, compare=False)  # when the latest try began
    withdrawn: bool = field(default=False, compare=False)  # set it to stop further tries


@dataclass(slots=True)
class _RoomQueue:
    pacer: Pacer
    waiting: list[PendingSend] = field(default_factory=list)
    busy: bool = False


class OutboxSender:
    """Sends one chat's entries within its quotas, and retries them."""

    def __init__(self, chat: Chat, store: Store, clock: Clock) -> None:
        self._clock = clock
        self.chat = chat
        self.opened = asyncio.Event()
        self._store = store
        self._shared = [Window(quota) for quota in chat.abilities.total_quotas]
        self._rooms: dict[str, _RoomQueue] = {}
        self._numbers = itertools.count()
        self._workers = Background()

    @property
    def idle(self) -> bool:
        return not self._workers

    def send(self, entry: OutboxEntry, file: bytes | None = None, sent: int = 0) -> PendingSend:
        arrival = asyncio.get_running_loop().create_future()
        pending = PendingSend((entry.rank, next(self._numbers)), entry, file, sent, arrival)
        self._enqueue(pending)
        return pending

    def has_quota_left(self, place: Place) -> bool:
        room = self._room(place)
        return self.opened.is_set() and not room.waiting and room.pacer.has_quota_left()

    async def try_send(self, entry: OutboxEntry) -> MessageRef | None:
        """Try once to send a status message. None if the quota for those is used up."""
        if not self._room(entry.address.place).pacer.has_quota_left():
            return None
        return await self._request(entry, None, 0)

    async def flush(self, seconds: float) -> None:
        await self._workers.wait(seconds)

    async def close(self) -> None:
        await self._workers.close()

    def _room(self, place: Place) -> _RoomQueue:
        if place.room not in self._rooms:
            abilities = self.chat.abilities
            quotas = abilities.direct_quotas if place.direct else abilities.group_quotas
            self._rooms[place.room] = _RoomQueue(Pacer([*map(Window, quotas), *self._shared]))
        return self._rooms[place.room]

    def _enqueue(self, pending: PendingSend) -> None:
        room = self._room(pending.entry.address.place)
        heapq.heappush(room.waiting, pending)
        if not room.busy:
            room.busy = True
            self._workers.start(self._work(room))

    async def _work(self, room: _RoomQueue) -> None:
        try:
            while room.waiting:
                await self.opened.wait()
                if delay := room.pacer.delay():
                    await asyncio.sleep(delay)
                else:
                    await self._attempt(heapq.heappop(room.waiting), room)
        finally:
            room.busy = False

    async def _attempt(self, pending: PendingSend, room: _RoomQueue) -> None:
        entry = pending.entry
        if pending.withdrawn:
            self._finish(pending, None)
            return
        pending.tried_at = self._clock.now()
        try:
            ref = await self._request(entry, pending.file, pending.sent)
        except RetryAfter:
            self._enqueue(pending)
        except ChatError as error:
            if _is_final(error):
                await self._refused(pending, room, error)
            else:
                self._retry(pending, room, error)
        except Exception as error:
            # The adapter's own fault, or it was closed under the request by a reload.
            log.exception("Sending to %s failed", entry.address.room)
            if pending.failures < _TRIES_IN_LINE:
                self._retry(pending, room, error)
            else:
                await self._refused(pending, room, error)
        else:
            self._advance(pending, ref)

    async def _request(self, entry: OutboxEntry, file: bytes | None, step: int) -> MessageRef:
        address, key = entry.address, f"{entry.id}-{step}"
        pacer = self._room(address.place).pacer
        try:
            with pacer.request():
                if entry.revises:
                    ref = MessageRef(address.place, entry.revises)
                    await self.chat.revise(ref, Part(entry.parts[0]))
                    return ref
                if step < len(entry.parts):
                    part, reply_to = Part(entry.parts[step]), None if step else address.reply_to
                    ref = await self.chat.post(address.place, part, key=key, reply_to=reply_to)
                else:
                    upload = File(entry.file_name or "file", file or b"")
                    ref = await self.chat.upload(address.place, upload, key=key)
        except RetryAfter as throttled:
            pacer.hold(throttled.seconds)
            raise
        if entry.task:
            with suppress(StoreError):
                self._store.tasks.bind(message_scope(address, ref.id), entry.task)
        return ref

    def _advance(self, pending: PendingSend, ref: MessageRef) -> None:
        entry = pending.entry
        pending.sent += 1
        pending.failures = 0
        if pending.sent == len(entry.parts) + bool(entry.file_name):
            self._finish(pending, ref)
        else:
            self._store.when_possible(partial(self._store.outbox.advance, entry, pending.sent))
            self._enqueue(pending)

    def _retry(self, pending: PendingSend, room: _RoomQueue, error: Exception) -> None:
        log.warning("Will try again to send to %s: %s", pending.entry.address.room, error)
        if pending.failures < _TRIES_IN_LINE:
            room.pacer.hold(_FIRST_BACKOFF * 2**pending.failures)
            self._enqueue(pending)
        else:
            self._workers.start(self._enqueue_later(pending))
        pending.failures += 1

    async def _enqueue_later(self, pending: PendingSend) -> None:
        await asyncio.sleep(_LONGEST_BACKOFF)
        self._enqueue(pending)

    async def _refused(self, pending: PendingSend, room: _RoomQueue, error: Exception) -> None:
        entry = pending.entry
        log.warning("%s refused a message: %s", entry.address.room, error)
        if pending.sent == len(entry.parts) and entry.without_file:
            self._swap(pending, replace(entry, parts=entry.without_file, file_name=None))
            return
        try:
            place = await self._direct_place(entry.fallback_user)
        except ChatError as passing:
            self._retry(pending, room, passing)
            return
        if entry.if_refused:
            self.send(OutboxEntry(entry.address, entry.if_refused, task=entry.task))
        if place:
            address = replace(entry.address, place=place, reply_to=None)
            direct = replace(entry, address=address, task=None, fallback_user=None, if_refused=())
            self._swap(pending, direct)
        else:
            self._finish(pending, None)

    async def _direct_place(self, user_id: str | None) -> Place | None:
        try:
            return await self.chat.direct_place(user_id) if user_id else None
        except ChatError as error:
            if _is_final(error):
                return None
            raise

    def _swap(self, pending: PendingSend, instead: OutboxEntry) -> None:
        entry = pending.entry
        pending.entry, pending.sent, pending.failures = replace(instead, id=unique_id()), 0, 0
        if not instead.file_name:
            pending.file = None
        store = self._store
        store.when_possible(partial(store.outbox.swap, entry, pending.entry, pending.file))
        self._enqueue(pending)

    def _finish(self, pending: PendingSend, ref: MessageRef | None) -> None:
        self._store.when_possible(partial(self._store.outbox.remove, pending.entry))
        if not pending.arrival.done():
            pending.arrival.set_result(ref)


def _is_final(error: ChatError) -> bool:
    """Credentials can be fixed, and the entry is kept until they are."""
    return isinstance(error, Refused) and not isinstance(error, BadCredentials)
