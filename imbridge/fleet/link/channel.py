"""A stream of bytes in signed, numbered frames. Each arrives once and in order, or not at all.

JetStream repeats a frame whose receipt was lost, and loses what it holds when its server dies.
So the sender keeps each frame until a heartbeat says that it has arrived.
"""

import asyncio
from collections.abc import Awaitable, Callable

from imbridge.fleet.link.broker import LinkDown
from imbridge.fleet.link.keys import Keys, verified
from imbridge.util.background import wait_at_most

FRAME_BYTES = 2**16

_NUMBER_BYTES = 8
_AT_ONCE = 4  # frames on their way to the server
_MOST_EARLY = 256  # frames that wait for an earlier one; further ones are sent again
_RETRY_SECONDS = 0.2

Publish = Callable[[bytes], Awaitable[None]]


class Channel:
    """Both directions of one session. A frame of any other session fails its signature."""

    def __init__(self, session: str, keys: Keys, peer_key: bytes) -> None:
        self.received = 0
        self._context = f"frame {session}".encode()
        self._keys = keys
        self._peer_key = peer_key
        self._early: dict[int, bytes] = {}
        self._unframed = bytearray()
        self._kept: dict[int, bytes] = {}
        self._made = self._next = self._arrived = 0  # numbers of frames
        self._due = 0  # what had been published at the last heartbeat
        self._wake, self._has_room = asyncio.Event(), asyncio.Event()

    def write(self, data: bytes) -> None:
        self._unframed += data
        self._wake.set()

    async def room(self) -> None:
        """Wait until little is queued, so that an interrupt need not wait behind a whole file."""
        while len(self._unframed) > _AT_ONCE * FRAME_BYTES:
            self._has_room.clear()
            await self._has_room.wait()

    def read(self, frame: bytes) -> bytes:
        """The bytes that this frame adds to what has been read."""
        if (message := verified(self._peer_key, self._context, frame)) is None:
            return b""
        number = int.from_bytes(message[:_NUMBER_BYTES])
        if self.received <= number < self.received + _MOST_EARLY:
            self._early[number] = message[_NUMBER_BYTES:]
        pieces = []
        while self.received in self._early:
            pieces.append(self._early.pop(self.received))
            self.received += 1
        return b"".join(pieces)

    def acknowledge(self, count: int) -> None:
        """A heartbeat says how many frames the other end has."""
        stuck = count == self._arrived < self._due
        while self._arrived < min(count, self._made):
            del self._kept[self._arrived]
            self._arrived += 1
        self._due = self._next = max(self._next, self._arrived)
        if stuck:
            self.resend()

    def resend(self) -> None:
        self._due = self._next = self._arrived
        self._wake.set()

    async def send(self, publish: Publish) -> None:
        """Run until cancelled."""
        while True:
            self._wake.clear()
            first, frames = self._next, self._batch()
            if not frames:
                await self._wake.wait()
                continue
            self._next += len(frames)
            if not all(await asyncio.gather(*(_published(publish, each) for each in frames))):
                self._next = max(self._arrived, min(self._next, first))
                await wait_at_most(self._wake, _RETRY_SECONDS)

    def _batch(self) -> list[bytes]:
        while self._unframed and self._made < self._next + _AT_ONCE:
            message = self._made.to_bytes(_NUMBER_BYTES) + self._unframed[:FRAME_BYTES]
            del self._unframed[:FRAME_BYTES]
            self._kept[self._made] = self._keys.sign(self._context, message)
            self._made += 1
            self._has_room.set()
        return [self._kept[n] for n in range(self._next, min(self._made, self._next + _AT_ONCE))]


async def _published(publish: Publish, frame: bytes) -> bool:
    try:
        await publish(frame)
    except LinkDown:
        return False
    return True
