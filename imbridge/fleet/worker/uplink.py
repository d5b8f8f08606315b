"""A runner's connection to its bridge: it dials out, beats, and holds a session."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress

from imbridge.common.errors import Misconfigured, misconfigured
from imbridge.fleet.link import handshake
from imbridge.fleet.link.broker import (
    DOWN,
    UP,
    Connection,
    LinkDown,
    LoginRefused,
    connected,
)
from imbridge.fleet.link.handshake import Beat, BeatReply
from imbridge.fleet.link.protocol import PROTOCOL, VERSION
from imbridge.fleet.link.session import BEATS_PER_LEASE, End, Session, boot_time
from imbridge.fleet.worker.membership import Membership
from imbridge.ports.phrase import Phrase
from imbridge.text.masking import OwnSecrets
from imbridge.util.background import Background, cancel, wait_at_most

log = logging.getLogger(__name__)

_LONGEST_LEASE_SECONDS = 300
_FIRST_RETRY_SECONDS = 0.05
_LEAVING_SECONDS = 2
_CHECK_SECONDS = 10

Serve = Callable[[Session, Awaitable[None]], Awaitable[None]]
"""Is given a session, and what runs it. It returns once nothing of that session is left."""


class Uplink:
    """A new session begins only when the last one has been cleared away."""

    def __init__(self, membership: Membership, masker: OwnSecrets, serve: Serve) -> None:
        self._membership = membership
        bridge_key = bytes.fromhex(membership.bridge_key)
        self._end = End(membership.name, membership.keys, bridge_key, masker)
        self._broker = membership.broker
        self._serve = serve
        self._connection: Connection | None = None
        self._session: Session | None = None
        self._serving: asyncio.Task[None] | None = None
        self._beat_seconds = 10.0
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._trouble = ""  # as it was logged last
        self._is_leaving = False
        self._wake = asyncio.Event()
        self._background = Background()

    async def run(self) -> None:
        """Until cancelled. Raises `Misconfigured` if the bridge will not have this runner."""
        try:
            while True:
                try:
                    async with connected(self._broker, self._end.keys.login()) as connection:
                        await self._stay_connected(connection)
                except LoginRefused:
                    raise _removed(self._membership) from None
                except LinkDown as error:
                    self._say(f"No connection to the bridge at {self._broker.url}: {error}")
                await asyncio.sleep(self._retry_seconds * random.uniform(0.5, 1))
                self._retry_seconds = min(2 * self._retry_seconds, self._beat_seconds / 2)
        finally:
            if self._session:
                self._session.end(self._session.lost)
            if self._serving:
                await asyncio.wait([self._serving])

    async def leave(self) -> None:
        """End the session and its agents, and then say so, or the bridge would wait a lease."""
        self._is_leaving = True
        session, connection, serving = self._session, self._connection, self._serving
        if session and connection and serving:
            session.end(session.lost)
            await asyncio.wait([serving])
            with suppress(LinkDown, TimeoutError):
                beat = Beat(VERSION, PROTOCOL, session.id, leaving=True)
                await asyncio.wait_for(self._ask(connection, beat), _LEAVING_SECONDS)

    async def _stay_connected(self, connection: Connection) -> None:
        await connection.consume(DOWN, self._receive)
        self._connection = connection
        closed = asyncio.create_task(connection.wait_closed())
        closed.add_done_callback(lambda _: self._wake.set())
        try:
            if self._session:
                self._session.channel.resend()
            while not closed.done():
                self._wake.clear()
                if self._session:
                    await self._renew(connection, self._session)
                elif not self._is_leaving:
                    await self._begin(connection)
                self._retry_seconds = _FIRST_RETRY_SECONDS
                await wait_at_most(self._wake, self._beat_seconds)
        finally:
            self._connection = None
            await cancel(closed)

    async def _begin(self, connection: Connection) -> None:
        if self._serving:
            await asyncio.wait([self._serving])
        offered = await self._ask(connection, Beat(VERSION, PROTOCOL))
        asked_at = boot_time()
        reply = await self._ask(connection, Beat(VERSION, PROTOCOL, offered.session))
        if reply.status != "renewed":
            raise LinkDown("another process may be using this runner's key")
        until = self._lease_end(asked_at, reply)
        session = Session(offered.session, self._end, self._end.name, until, self._ended)
        self._session, self._serving = session, self._background.start(self._run_session(session))
        self._say("")

    async def _run_session(self, session: Session) -> None:
        await self._serve(session, session.run(self._publish))

    async def _renew(self, connection: Connection, session: Session) -> None:
        asked_at = boot_time()
        beat = Beat(VERSION, PROTOCOL, session.id, session.channel.received)
        reply = await self._ask(connection, beat)
        if reply.status == "renewed":
            session.renew(self._lease_end(asked_at, reply), reply.received)
            self._say("")
        else:
            session.end(session.lost)

    def _lease_end(self, asked_at: float, reply: BeatReply) -> float:
        """From when it was asked for, so that it ends here before it does on the bridge."""
        seconds = min(reply.lease_seconds, _LONGEST_LEASE_SECONDS)
        self._beat_seconds = seconds / BEATS_PER_LEASE
        return asked_at + seconds

    async def _ask(self, connection: Connection, beat: Beat) -> BeatReply:
        return await _ask(connection, self._membership, beat, max(1, self._beat_seconds / 2))

    async def _publish(self, frame: bytes) -> None:
        if not self._connection:
            raise LinkDown("not connected")
        await self._connection.publish(UP, frame)

    def _receive(self, frame: bytes) -> None:
        if self._session:
            self._session.receive(frame)

    def _ended(self, _: Phrase) -> None:
        self._session = None
        self._wake.set()

    def _say(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s", trouble or "The connection to the bridge is back")
        self._trouble = trouble


async def check_link(membership: Membership) -> str:
    """The bridge's version. It disturbs no session. Raises `LinkDown` or `Misconfigured`."""
    try:
        async with connected(membership.broker, membership.keys.login()) as connection:
            beat = Beat(VERSION, PROTOCOL, session="none")
            return (await _ask(connection, membership, beat, _CHECK_SECONDS)).version
    except LoginRefused:
        raise _removed(membership) from None


async def _ask(
    connection: Connection, membership: Membership, beat: Beat, seconds: float
) -> BeatReply:
    request = handshake.sealed(membership.keys, handshake.BEAT.encode(), beat)
    signed = await connection.request(handshake.BEAT, request, seconds)
    reply = handshake.opened(BeatReply, bytes.fromhex(membership.bridge_key), request, signed)
    if not reply:
        raise LinkDown("what answers is not the bridge that this machine joined")
    if reply.status == "mismatch":
        raise misconfigured(
            f"This runner has imbridge {VERSION} ({PROTOCOL}), and the bridge has "
            f"{reply.version}. They do not fit. Install the same version on both."
        )
    return reply


def _removed(membership: Membership) -> Misconfigured:
    return misconfigured(
        f"The bridge at {membership.url} does not know this runner: {membership.name} was "
        "removed. To come back, it needs a new token and `imbridge runner join`."
    )
