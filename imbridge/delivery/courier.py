"""Send one chat's letters: each room in its own lane, by rank, until they arrive."""

import asyncio
import heapq
import itertools
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from imbridge.background import Background
from imbridge.codes import unique_id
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
from imbridge.store.letters import Letter
from imbridge.store.tasks import message_scope

log = logging.getLogger(__name__)

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 30
_TRIES_IN_LINE = 6  # after these, a letter no longer holds up the room's others


@dataclass(order=True, slots=True)
class Posting:
    """A letter on its way. `arrival` is its last message, or None if it will never arrive."""

    position: tuple[int, int]
    letter: Letter = field(compare=False)
    file: bytes | None = field(compare=False)
    sent: int = field(compare=False)
    arrival: asyncio.Future[MessageRef | None] = field(compare=False)
    failures: int = field(default=0, compare=False)
    tried_at: float | None = field(default=None, compare=False)  # when the latest try began
    withdrawn: bool = field(default=False, compare=False)  # set it to stop further tries


@dataclass(slots=True)
class _Lane:
    pacer: Pacer
    waiting: list[Posting] = field(default_factory=list)
    busy: bool = False


class Courier:
    def __init__(self, chat: Chat, store: Store) -> None:
        self.chat = chat
        self.opened = asyncio.Event()
        self._store = store
        self._shared = [Window(quota) for quota in chat.abilities.total_quotas]
        self._lanes: dict[str, _Lane] = {}
        self._numbers = itertools.count()
        self._workers = Background()

    @property
    def idle(self) -> bool:
        return not self._workers

    def send(self, letter: Letter, file: bytes | None = None, sent: int = 0) -> Posting:
        arrival = asyncio.get_running_loop().create_future()
        posting = Posting((letter.rank, next(self._numbers)), letter, file, sent, arrival)
        self._enqueue(posting)
        return posting

    def has_spare(self, place: Place) -> bool:
        lane = self._lane(place)
        return self.opened.is_set() and not lane.waiting and lane.pacer.has_spare()

    async def offer(self, letter: Letter) -> MessageRef | None:
        """After `has_spare`, try once to send status. None if other status has used that up."""
        if not self._lane(letter.address.place).pacer.has_spare():
            return None
        return await self._request(letter, None, 0)

    async def flush(self, seconds: float) -> None:
        await self._workers.wait(seconds)

    async def close(self) -> None:
        await self._workers.close()

    def _lane(self, place: Place) -> _Lane:
        if place.room not in self._lanes:
            abilities = self.chat.abilities
            quotas = abilities.direct_quotas if place.direct else abilities.group_quotas
            self._lanes[place.room] = _Lane(Pacer([*map(Window, quotas), *self._shared]))
        return self._lanes[place.room]

    def _enqueue(self, posting: Posting) -> None:
        lane = self._lane(posting.letter.address.place)
        heapq.heappush(lane.waiting, posting)
        if not lane.busy:
            lane.busy = True
            self._workers.start(self._work(lane))

    async def _work(self, lane: _Lane) -> None:
        try:
            while lane.waiting:
                await self.opened.wait()
                if delay := lane.pacer.delay():
                    await asyncio.sleep(delay)
                else:
                    await self._attempt(heapq.heappop(lane.waiting), lane)
        finally:
            lane.busy = False

    async def _attempt(self, posting: Posting, lane: _Lane) -> None:
        letter = posting.letter
        if posting.withdrawn:
            self._finish(posting, None)
            return
        posting.tried_at = time.time()
        try:
            ref = await self._request(letter, posting.file, posting.sent)
        except RetryAfter:
            self._enqueue(posting)
        except ChatError as error:
            if _is_final(error):
                await self._refused(posting, lane, error)
            else:
                self._retry(posting, lane, error)
        except Exception as error:
            # The adapter's own fault, or it was closed under the request by a reload.
            log.exception("Sending to %s failed", letter.address.room)
            if posting.failures < _TRIES_IN_LINE:
                self._retry(posting, lane, error)
            else:
                await self._refused(posting, lane, error)
        else:
            self._advance(posting, ref)

    async def _request(self, letter: Letter, file: bytes | None, step: int) -> MessageRef:
        address, key = letter.address, f"{letter.id}-{step}"
        pacer = self._lane(address.place).pacer
        try:
            with pacer.request():
                if letter.revises:
                    ref = MessageRef(address.place, letter.revises)
                    await self.chat.revise(ref, Part(letter.parts[0]))
                    return ref
                if step < len(letter.parts):
                    part, reply_to = Part(letter.parts[step]), None if step else address.reply_to
                    ref = await self.chat.post(address.place, part, key=key, reply_to=reply_to)
                else:
                    upload = File(letter.file_name or "file", file or b"")
                    ref = await self.chat.upload(address.place, upload, key=key)
        except RetryAfter as throttled:
            pacer.hold(throttled.seconds)
            raise
        if letter.task:
            with suppress(StoreError):
                self._store.tasks.bind(message_scope(address, ref.id), letter.task)
        return ref

    def _advance(self, posting: Posting, ref: MessageRef) -> None:
        letter = posting.letter
        posting.sent += 1
        posting.failures = 0
        if posting.sent == len(letter.parts) + bool(letter.file_name):
            self._finish(posting, ref)
        else:
            self._store.when_possible(partial(self._store.letters.advance, letter, posting.sent))
            self._enqueue(posting)

    def _retry(self, posting: Posting, lane: _Lane, error: Exception) -> None:
        log.warning("Will try again to send to %s: %s", posting.letter.address.room, error)
        if posting.failures < _TRIES_IN_LINE:
            lane.pacer.hold(_FIRST_BACKOFF * 2**posting.failures)
            self._enqueue(posting)
        else:
            self._workers.start(self._enqueue_later(posting))
        posting.failures += 1

    async def _enqueue_later(self, posting: Posting) -> None:
        await asyncio.sleep(_LONGEST_BACKOFF)
        self._enqueue(posting)

    async def _refused(self, posting: Posting, lane: _Lane, error: Exception) -> None:
        letter = posting.letter
        log.warning("%s refused a message: %s", letter.address.room, error)
        if posting.sent == len(letter.parts) and letter.without_file:
            self._swap(posting, replace(letter, parts=letter.without_file, file_name=None))
            return
        try:
            place = await self._direct_place(letter.fallback_user)
        except ChatError as passing:
            self._retry(posting, lane, passing)
            return
        if letter.if_refused:
            self.send(Letter(letter.address, letter.if_refused, task=letter.task))
        if place:
            address = replace(letter.address, place=place, reply_to=None)
            direct = replace(letter, address=address, task=None, fallback_user=None, if_refused=())
            self._swap(posting, direct)
        else:
            self._finish(posting, None)

    async def _direct_place(self, user_id: str | None) -> Place | None:
        try:
            return await self.chat.direct_place(user_id) if user_id else None
        except ChatError as error:
            if _is_final(error):
                return None
            raise

    def _swap(self, posting: Posting, instead: Letter) -> None:
        letter = posting.letter
        posting.letter, posting.sent, posting.failures = replace(instead, id=unique_id()), 0, 0
        if not instead.file_name:
            posting.file = None
        store = self._store
        store.when_possible(partial(store.letters.swap, letter, posting.letter, posting.file))
        self._enqueue(posting)

    def _finish(self, posting: Posting, ref: MessageRef | None) -> None:
        self._store.when_possible(partial(self._store.letters.remove, posting.letter))
        if not posting.arrival.done():
            posting.arrival.set_result(ref)


def _is_final(error: ChatError) -> bool:
    """Credentials can be mended, and the letter is kept until they are."""
    return isinstance(error, Refused) and not isinstance(error, BadCredentials)
