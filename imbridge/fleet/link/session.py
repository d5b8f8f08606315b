"""The time for which a bridge and a runner work together, as long as its lease is renewed.

It lives only in the memory of both processes, and is never entered again. So nothing that was
sent before a crash, a long cut or a sleep can start a turn or approve a call afterwards.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from imbridge.fleet.link.channel import Channel, Publish
from imbridge.fleet.link.codec import Malformed
from imbridge.fleet.link.keys import Keys
from imbridge.fleet.link.messages import Messages
from imbridge.fleet.link.peer import Peer
from imbridge.fleet.link.protocol import CODEC
from imbridge.ports.phrase import Phrase, phrase
from imbridge.text.masking import OwnSecrets
from imbridge.util.background import cancel

log = logging.getLogger(__name__)

BEATS_PER_LEASE = 3

_CHECK_SECONDS = 1  # a timer does not count the time for which the machine sleeps
# Both go on during sleep: the first on Linux, and the second on macOS.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def boot_time() -> float:
    return time.clock_gettime(_CLOCK)


@dataclass(frozen=True, slots=True)
class End:
    """One end of a link."""

    name: str
    keys: Keys
    peer_key: bytes
    masker: OwnSecrets  # of what must not cross


class Session:
    """`on_end` is called once, before any call fails."""

    def __init__(
        self, session_id: str, end: End, runner: str, until: float, on_end: Callable[[Phrase], None]
    ) -> None:
        self.id = session_id
        self.channel = Channel(session_id, end.keys, end.peer_key)
        self.peer = Peer(Messages(self.channel, end.masker), CODEC, end.name)
        self.lost = phrase("The connection to machine `{name}` was lost.", name=runner)
        self._runner = runner
        self._until = until
        self._on_end = on_end
        self._ended = asyncio.Event()

    def is_alive(self) -> bool:
        if boot_time() >= self._until:
            self.end(self.lost)
        return not self._ended.is_set()

    def renew(self, until: float, received: int) -> None:
        if self.is_alive():
            self._until = until
            self.channel.acknowledge(received)

    def receive(self, frame: bytes) -> None:
        try:
            if self.is_alive():
                self.peer.receive(self.channel.read(frame))
        except Malformed as error:
            log.error("The session of %s ends, because %s", self._runner, error)
            self.end(self.lost)

    def end(self, reason: Phrase) -> None:
        if not self._ended.is_set():
            self._ended.set()
            self._on_end(reason)
            self.peer.end(reason)

    async def wait_over(self) -> None:
        await self._ended.wait()

    async def run(self, publish: Publish) -> None:
        """Returns once it has ended, and with it all that the other end had asked for."""
        sending = asyncio.create_task(self.channel.send(publish))
        ended = asyncio.create_task(self._ended.wait())
        try:
            while self.is_alive():
                await asyncio.wait([ended], timeout=min(_CHECK_SECONDS, self._until - boot_time()))
        finally:
            self.end(self.lost)
            await cancel(sending, ended)
            await self.peer.wait_ended()
