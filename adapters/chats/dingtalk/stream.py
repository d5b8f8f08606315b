"""The Stream socket. The SDK's own loop blocks, cannot be stopped and logs its ticket."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from aiohttp import ClientWebSocketResponse, WSMsgType
from dingtalk_stream.frames import AckMessage, CallbackMessage, Headers, SystemMessage

from adapters.chats.dingtalk.api import Api
from adapters.chats.shared import web
from imbridge.ports.chat import OutcomeUnknown

_log = logging.getLogger(__name__)

PING_SECONDS = 10.0  # of quiet before a ping
SILENCE_SECONDS = 35.0  # generous, since what is sent during a reconnection is lost
HOLD_SECONDS = 600.0  # for an event that could not be handled; none may block the chat for good
_CLOCK_JUMP_SECONDS = 10
_DRAIN_SECONDS = 0.3

Handlers = Mapping[str, Callable[[str, object], Awaitable[None]]]
"""By topic. Each takes a frame's id and data."""


@dataclass(frozen=True, slots=True)
class _Frame:
    is_system: bool
    topic: str
    id: str
    data: dict[str, object]
    received_at: float


class Stream:
    """The WebSocket on which DingTalk delivers events."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._unhandled: _Frame | None = None  # DingTalk does not promise to send it again

    async def run(self, handlers: Handlers, alive: Callable[[], None]) -> NoReturn:
        """Pass each event to its topic's handler, and only then acknowledge it."""
        if (held := self._unhandled) and time.monotonic() - held.received_at < HOLD_SECONDS:
            await self._handle(held, handlers)
        connection = _Connection(await self._api.connect(*handlers), alive)
        try:
            alive()
            while True:
                frame = await connection.receive()
                if frame.is_system and frame.topic == SystemMessage.TOPIC_DISCONNECT:
                    # The next one is opened first, so that no event finds nobody there.
                    socket = await self._api.connect(*handlers)
                    retiring, connection = connection, _Connection(socket, alive)
                    await self._drain(retiring, handlers)
                else:
                    await self._handle(frame, handlers)
                    await connection.acknowledge(frame)
        finally:
            await connection.socket.close()

    async def _handle(self, frame: _Frame, handlers: Handlers) -> None:
        if handle := handlers.get(frame.topic):
            self._unhandled = frame
            await handle(frame.id, frame.data)
            self._unhandled = None

    async def _drain(self, connection: "_Connection", handlers: Handlers) -> None:
        async with connection.socket:
            while True:
                try:
                    frame = await asyncio.wait_for(connection.receive(), _DRAIN_SECONDS)
                except (TimeoutError, OutcomeUnknown):
                    return
                await self._handle(frame, handlers)
                await connection.acknowledge(frame)


class _Connection:
    def __init__(self, socket: ClientWebSocketResponse, alive: Callable[[], None]) -> None:
        self.socket = socket
        self._alive = alive

    async def receive(self) -> _Frame:
        while True:
            with web.reaching("DingTalk's socket"):
                text = await self._next_text()
            try:
                envelope = json.loads(text)
                is_system = envelope["type"] == SystemMessage.TYPE
                message = CallbackMessage.from_dict(envelope)  # type: ignore[no-untyped-call]
            except (ValueError, TypeError, KeyError, AttributeError):
                _log.warning("DingTalk sent a frame that could not be read")
                continue
            topic, frame_id = message.headers.topic, message.headers.message_id
            return _Frame(is_system, topic, frame_id, message.data, time.monotonic())

    async def acknowledge(self, frame: _Frame) -> None:
        ack = AckMessage()  # type: ignore[no-untyped-call]
        ack.headers.message_id = frame.id
        ack.headers.content_type = Headers.CONTENT_TYPE_APPLICATION_JSON
        ack.message = "OK"
        ack.data = frame.data if frame.is_system else {"response": {}}  # a ping wants its own back
        with suppress(ConnectionError):  # the next read reports a broken socket
            await self.socket.send_json(ack.to_dict())  # type: ignore[no-untyped-call]

    async def _next_text(self) -> str:
        heard = time.monotonic(), time.time()
        while True:
            try:
                message = await self.socket.receive(timeout=PING_SECONDS)
            except TimeoutError:
                _check_silence(time.monotonic() - heard[0], time.time() - heard[1])
                await self.socket.ping()
                continue
            if message.type not in (WSMsgType.TEXT, WSMsgType.PING, WSMsgType.PONG):
                raise OutcomeUnknown("DingTalk's socket was cut")
            heard = time.monotonic(), time.time()
            self._alive()
            if message.type is WSMsgType.TEXT:
                return str(message.data)
            if message.type is WSMsgType.PING:
                await self.socket.pong(message.data)


def _check_silence(seconds_awake: float, seconds_by_the_clock: float) -> None:
    """The monotonic clock stands still during sleep, after which a socket only looks open."""
    if seconds_by_the_clock - seconds_awake > _CLOCK_JUMP_SECONDS:
        raise OutcomeUnknown("the clock jumped, as it does when the machine has slept")
    if seconds_awake > SILENCE_SECONDS:
        raise OutcomeUnknown("DingTalk's socket went quiet")
