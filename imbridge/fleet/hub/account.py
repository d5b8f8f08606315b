"""The bridge's connection to one runner's NATS account. Whatever arrives there is that runner's."""

import asyncio
import logging
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from imbridge.common.values import shortened
from imbridge.fleet.hub.machine import Machine
from imbridge.fleet.link import handshake
from imbridge.fleet.link.broker import DOWN, UP, Broker, Connection, LinkDown, connected
from imbridge.fleet.link.handshake import Beat, BeatReply, Join, Joined
from imbridge.fleet.link.keys import Keys
from imbridge.fleet.link.peer import ROOT
from imbridge.fleet.link.protocol import BRIDGE_METHODS, PROTOCOL, VERSION
from imbridge.fleet.link.session import BEATS_PER_LEASE, End, Session, boot_time
from imbridge.ports.phrase import phrase
from imbridge.text.masking import OwnSecrets
from imbridge.util.background import Background

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.05, 5
_GRACE_SECONDS = 2  # for a runner to end its agents, before their turns are reported as lost


@dataclass(frozen=True, slots=True)
class Hub:
    """What all accounts share."""

    keys: Keys
    masker: OwnSecrets
    lease_seconds: float
    broker: Callable[[], Awaitable[Broker]]  # returns once the server is ready
    admit: Callable[[Machine, Join], Joined]
    seen: Callable[[Machine, str], None]  # with its version


class Account:
    """Answers the runner's request to join and its heartbeats, and carries its session."""

    def __init__(self, machine: Machine, hub: Hub) -> None:
        self._machine = machine
        self._hub = hub
        self._connection: Connection | None = None
        self._offered = ""  # the id of a session that has not begun
        self._sessions = Background()

    async def run(self) -> None:
        seconds, login = _FIRST_RETRY_SECONDS, self._hub.keys.login(self._machine.stored.account)
        try:
            while True:
                try:
                    async with connected(await self._hub.broker(), login) as connection:
                        await self._serve(connection)
                    seconds = _FIRST_RETRY_SECONDS
                except LinkDown as error:
                    level = logging.WARNING if seconds == _LAST_RETRY_SECONDS else logging.DEBUG
                    log.log(level, "No connection for runner %s: %s", self._machine.name, error)
                    seconds = min(2 * seconds, _LAST_RETRY_SECONDS)
                await asyncio.sleep(seconds)
        finally:
            await self._sessions.close()

    async def _serve(self, connection: Connection) -> None:
        for stream in (UP, DOWN):
            await connection.create_stream(stream, self._hub.lease_seconds / BEATS_PER_LEASE / 2)
        await connection.consume(UP, self._receive)
        self._connection = connection
        try:
            await connection.answer(handshake.JOIN, self._join)
            await connection.answer(handshake.BEAT, self._beat)
            if session := self._machine.session:
                session.channel.resend()
            await connection.wait_closed()
        finally:
            self._connection = None

    async def _publish(self, frame: bytes) -> None:
        if not self._connection:
            raise LinkDown("not connected")
        await self._connection.publish(DOWN, frame)

    def _receive(self, frame: bytes) -> None:
        if session := self._machine.session:
            session.receive(frame)

    def _join(self, request: bytes) -> bytes | None:
        if not (join := handshake.opened(Join, self._key, handshake.JOIN.encode(), request)):
            return None
        return handshake.sealed(self._hub.keys, request, self._hub.admit(self._machine, join))

    def _beat(self, request: bytes) -> bytes | None:
        beat = handshake.opened(Beat, self._key, handshake.BEAT.encode(), request)
        if not beat or self._machine.stored.invited_until:
            return None
        return handshake.sealed(self._hub.keys, request, self._reply_to(beat))

    @property
    def _key(self) -> bytes:
        return bytes.fromhex(self._machine.stored.key)

    def _reply_to(self, beat: Beat) -> BeatReply:
        machine, lease = self._machine, self._hub.lease_seconds
        reply = partial(BeatReply, version=f"{VERSION} ({PROTOCOL})", lease_seconds=lease)
        if beat.protocol != PROTOCOL:
            self._refuse_version(_printable(f"{beat.version} ({beat.protocol})"))
            return reply("mismatch")
        if not beat.session:  # which may be an old request, so it ends no session
            self._offered = secrets.token_hex(16)
            return reply("offered", session=self._offered)
        until = boot_time() + lease + min(_GRACE_SECONDS, lease / BEATS_PER_LEASE)
        if beat.session == self._offered:
            self._begin(until)
            self._hub.seen(machine, _printable(beat.version))
        if not ((session := machine.session) and session.id == beat.session):
            return reply("unknown")
        if beat.leaving:
            session.end(phrase("The runner on `{name}` was stopped.", name=machine.name))
        if not session.is_alive():
            return reply("unknown")
        session.renew(until, beat.received)
        machine.renewed(boot_time() + 2 * lease / BEATS_PER_LEASE)
        return reply("renewed", received=session.channel.received)

    def _begin(self, until: float) -> None:
        machine, hub = self._machine, self._hub
        if earlier := machine.session:
            earlier.end(earlier.lost)
        end = End("bridge", hub.keys, self._key, hub.masker)
        session = Session(self._offered, end, machine.name, until, machine.session_ended)
        session.peer.export(ROOT, machine, BRIDGE_METHODS)
        machine.session, self._offered = session, ""
        self._sessions.start(session.run(self._publish))

    def _refuse_version(self, version: str) -> None:
        if self._machine.unfit_version != version:
            self._machine.unfit_version = version
            log.warning(
                "Runner %s has imbridge %s, which does not fit this bridge's %s (%s). "
                "Install the same version on both.",
                *(self._machine.name, version, VERSION, PROTOCOL),
            )


def _printable(version: str) -> str:
    return shortened(re.sub(r"[^\w.+() -]", "?", version, flags=re.ASCII), 60)
