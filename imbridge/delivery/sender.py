"""Send one chat's entries, and deal with each way in which that can fail."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from imbridge.common.codes import unique_id
from imbridge.delivery.pacing import Quotas
from imbridge.delivery.send_queue import PendingSend, SendQueue
from imbridge.delivery.spool import Spool
from imbridge.ports.chat import (
    BadCredentials,
    Chat,
    ChatError,
    File,
    MessageRef,
    Part,
    Place,
    ReceiptLost,
    Refused,
    RetryAfter,
)
from imbridge.ports.chat_features import FindsPosts
from imbridge.store import Store, StoreError
from imbridge.store.outbox import OutboxEntry
from imbridge.store.tasks import message_scope
from imbridge.util.background import Background
from imbridge.util.clock import Clock, monotonic

__all__ = ["OutboxSender", "PendingSend"]

log = logging.getLogger(__name__)

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 30
_TRIES_IN_LINE = 6  # after these, an entry no longer holds up the room's other tasks
_FAILURES_ALONE = 3  # nor its own task, after this many more while other messages got through
_MOST_COPIES = 3


class OutboxSender:
    """Sends one chat's entries within its quotas, and retries them."""

    def __init__(
        self,
        chat: Chat,
        store: Store,
        spool: Spool,
        clock: Clock,
        instead_of_file: Callable[[PendingSend], Awaitable[tuple[str, ...]]],
        unconfirmed: Callable[[OutboxEntry], None],
    ) -> None:
        self.chat = chat
        self.opened = asyncio.Event()
        self.connected = True  # as far as the stream of events shows
        self.quotas = Quotas(chat.abilities)
        self._store = store
        self._spool = spool
        self._clock = clock
        self._instead_of_file = instead_of_file
        self._unconfirmed = unconfirmed
        self._queue = SendQueue(self.quotas)
        self._changed = asyncio.Event()
        self._dispatching = False
        self._sent = 0
        self._workers = Background()

    @property
    def idle(self) -> bool:
        return not self._workers

    def send(self, entry: OutboxEntry, file: bytes | None = None, sent: int = 0) -> PendingSend:
        """Without `file`, an entry's file is in the spool."""
        size = len(file) if file else self._spool.size(entry.id) if entry.file_name else 0
        pending = PendingSend(entry, asyncio.get_running_loop().create_future(), file, size, sent)
        self._queue.add(pending)
        self._changed.set()
        if not self._dispatching:
            self._dispatching = True
            self._workers.start(self._dispatch())
        return pending

    def has_quota_left(self, place: Place, *, edit: bool = False) -> bool:
        pacer = self.quotas.pacer(place, edit=edit)
        return self.opened.is_set() and not self._queue.waits_for(pacer) and pacer.has_quota_left()

    async def try_send(self, entry: OutboxEntry) -> MessageRef | None:
        """Try once to send a status message. None if the quota for those is used up."""
        pacer = self.quotas.pacer(entry.address.place, edit=bool(entry.revises))
        if not pacer.has_quota_left():
            return None
        with pacer.request():
            ref = await self._request(entry, 0)
        self.note_arrival(entry, ref)
        return ref

    def note_arrival(self, entry: OutboxEntry, ref: MessageRef) -> None:
        self._sent += 1
        if entry.task and not entry.revises:
            with suppress(StoreError):
                self._store.tasks.bind(message_scope(entry.address, ref.id), entry.task)

    async def flush(self, seconds: float) -> None:
        await self._workers.wait(seconds)

    async def close(self) -> None:
        await self._workers.close()

    async def _dispatch(self) -> None:
        try:
            while self._queue:
                await self.opened.wait()
                self._changed.clear()
                ready, seconds = self._queue.take_ready()
                for pending in ready:
                    self._workers.start(self._attempt(pending))
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if seconds == math.inf else seconds):
                        await self._changed.wait()
        finally:
            self._dispatching = False

    async def _attempt(self, pending: PendingSend) -> None:
        try:
            if pending.withdrawn:
                self._finish(pending, await self._find_withdrawn(pending))
            else:
                await self._send_next(pending)
        except RetryAfter as throttled:
            pending.not_before = monotonic() + throttled.seconds
        except ChatError as error:
            if _is_final(error):
                await self._refused(pending, error)
            else:
                self._retry(pending, error)
        except Exception as error:
            # The adapter's own fault, or it was closed under the request by a reload.
            log.exception("Sending to %s failed", pending.entry.address.room)
            pending.in_doubt_since = pending.in_doubt_since or pending.tried_at
            pending.was_in_doubt = True
            if pending.failures < _TRIES_IN_LINE:
                self._retry(pending, error)
            else:
                await self._refused(pending, error)
        finally:
            self._queue.release(pending)
            self._changed.set()

    async def _send_next(self, pending: PendingSend) -> None:
        ref, is_known = await self._find(pending)
        if ref is None and not is_known and pending.lost_receipts >= _MOST_COPIES:
            log.warning("%s never confirmed a message", pending.entry.address.room)
            self._unconfirmed(pending.entry)
        elif ref is None:
            pending.tried_at = self._clock.now()
            try:
                ref = await self._request(pending.entry, pending.sent, pending.file)
            except (RetryAfter, Refused):
                raise
            except ChatError as error:
                pending.in_doubt_since = pending.in_doubt_since or pending.tried_at
                pending.was_in_doubt = True
                # While the connection is down, silence means that nothing got through.
                pending.lost_receipts += isinstance(error, ReceiptLost) and self.connected
                raise
        if ref:
            self.note_arrival(pending.entry, ref)
        self._advance(pending, ref)

    async def _find(self, pending: PendingSend) -> tuple[MessageRef | None, bool]:
        """What an earlier try posted, and whether another try is sure to make no copy."""
        entry, since = pending.entry, pending.in_doubt_since
        if since is None or entry.revises or self.chat.abilities.drops_repeats:
            return None, True
        if isinstance(self.chat, FindsPosts):
            with suppress(Refused):
                key = _key(entry, pending.sent)
                return await self.chat.find_post(entry.address.place, key=key, since=since), True
        return None, False

    async def _find_withdrawn(self, pending: PendingSend) -> MessageRef | None:
        """A card that did arrive has yet to lose its buttons."""
        with suppress(ChatError):
            return (await self._find(pending))[0]
        return None

    async def _request(
        self, entry: OutboxEntry, step: int, file: bytes | None = None
    ) -> MessageRef:
        address, key = entry.address, _key(entry, step)
        try:
            if entry.revises:
                ref = MessageRef(address.place, entry.revises)
                await self.chat.revise(ref, Part(entry.parts[0]))
                return ref
            if step == len(entry.parts):
                return await self._upload(entry, file, key)
            part, reply_to = Part(entry.parts[step]), None if step else address.reply_to
            return await self.chat.post(address.place, part, key=key, reply_to=reply_to)
        except RetryAfter as throttled:
            self.quotas.pacer(address.place, edit=bool(entry.revises)).hold(throttled.seconds)
            raise

    async def _upload(self, entry: OutboxEntry, content: bytes | None, key: str) -> MessageRef:
        if content is None:
            content = await asyncio.to_thread(self._spool.read, entry.id)
        if content is None:
            raise Refused("the file was removed while it waited")
        file = File(entry.file_name or "file", content)
        return await self.chat.upload(entry.address.place, file, key=key)

    def _advance(self, pending: PendingSend, ref: MessageRef | None) -> None:
        entry = pending.entry
        pending.begin_part(pending.sent + 1)
        if pending.sent == len(entry.parts) + bool(entry.file_name):
            self._finish(pending, ref)
        else:
            self._store.when_possible(partial(self._store.outbox.advance, entry, pending.sent))

    def _retry(self, pending: PendingSend, error: Exception) -> None:
        log.warning("Will try again to send to %s: %s", pending.entry.address.room, error)
        if pending.failures < _TRIES_IN_LINE:
            self._queue.hold_room(pending, _FIRST_BACKOFF * 2**pending.failures)
        else:
            pending.not_before = monotonic() + _LONGEST_BACKOFF
            pending.failures_alone += self._sent > pending.others_sent
            if pending.failures_alone >= _FAILURES_ALONE and not pending.entry.revises:
                self._queue.let_others_pass(pending)
        pending.failures += 1
        pending.others_sent = self._sent

    async def _refused(self, pending: PendingSend, error: Exception) -> None:
        entry = pending.entry
        log.warning("%s refused a message: %s", entry.address.room, error)
        pending.refusal = str(error) or type(error).__name__
        if pending.uploads_next and (parts := await self._instead_of_file(pending)):
            self._swap(pending, replace(entry, id=unique_id(), parts=parts, file_name=None))
            return
        try:
            place = await self._direct_place(entry.fallback_user)
        except ChatError as passing:
            self._retry(pending, passing)
            return
        if entry.if_refused:
            self.send(OutboxEntry(entry.address, entry.if_refused, task=entry.task))
        if place:
            address = replace(entry.address, place=place, reply_to=None)
            direct = replace(entry, address=address, task=None, fallback_user=None, if_refused=())
            self._swap(pending, direct)
            self._queue.let_others_pass(pending)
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
        entry, pending.entry = pending.entry, instead
        pending.begin_part(0)
        self._store.when_possible(partial(self._store.outbox.swap, entry, instead))
        if not instead.file_name:
            pending.file = None
            self._drop_file(entry)

    def _finish(self, pending: PendingSend, ref: MessageRef | None) -> None:
        self._queue.remove(pending)
        self._store.when_possible(partial(self._store.outbox.remove, pending.entry))
        self._drop_file(pending.entry)
        pending.file = None
        if not pending.arrival.done():
            pending.arrival.set_result(ref)

    def _drop_file(self, entry: OutboxEntry) -> None:
        """Not before the change to its entry is stored."""
        if entry.file_name:
            self._store.when_possible(partial(self._spool.remove, entry.id))


def _key(entry: OutboxEntry, step: int) -> str:
    return f"{entry.id}-{step}"


def _is_final(error: ChatError) -> bool:
    """Credentials can be fixed, and the entry is kept until they are."""
    return isinstance(error, Refused) and not isinstance(error, BadCredentials)
