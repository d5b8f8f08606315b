"""The Stream socket. The SDK's own loop blocks, cannot be stopped and logs its ticket."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Mapping

from aiohttp import ClientWebSocketResponse, WSMsgType
from dingtalk_stream.frames import AckMessage, CallbackMessage, Headers, SystemMessage

from adapters.chats.dingtalk.api import Api, network_errors
from imbridge.ports.chat import OutcomeUnknown

log = logging.getLogger(__name__)

PING_SECONDS = 10.0  # of quiet before a ping
SILENCE_SECONDS = 35.0  # of quiet before the connection counts as dead
_CLOCK_JUMP_SECONDS = 10
_RECONNECT_SECONDS = 1  # between connections, if DingTalk keeps asking for new ones

Handlers = Mapping[str, Callable[[str, object], Awaitable[None]]]


async def receive(api: Api, handlers: Handlers, alive: Callable[[], None]) -> None:
    """Pass each frame's id and data to its topic's handler, and only then acknowledge it."""
    while True:
        earliest_next = time.monotonic() + _RECONNECT_SECONDS
        async with await api.connect(*handlers) as socket:
            alive()
            await _Connection(socket, handlers, alive).run()
        await asyncio.sleep(earliest_next - time.monotonic())


class _Connection:
    def __init__(
        self, socket: ClientWebSocketResponse, handlers: Handlers, alive: Callable[[], None]
    ) -> None:
        self._socket = socket
        self._handlers = handlers
        self._alive = alive
        self._clock_offset = time.time() - time.monotonic()

    async def run(self) -> None:
        """Returns when DingTalk asks for a new connection."""
        while True:
            text = await self._next_text()
            try:
                envelope = json.loads(text)
                is_system = envelope["type"] == SystemMessage.TYPE
                frame = CallbackMessage.from_dict(envelope)  # type: ignore[no-untyped-call]
            except (ValueError, TypeError, KeyError, AttributeError):
                log.warning("DingTalk sent a frame that could not be read")
                continue
            if is_system and frame.headers.topic == SystemMessage.TOPIC_DISCONNECT:
                return
            if handle := self._handlers.get(frame.headers.topic):
                await handle(frame.headers.message_id, frame.data)
            # A ping is answered with its own data.
            await self._acknowledge(frame.headers, frame.data if is_system else {"response": {}})

    async def _acknowledge(self, headers: Headers, data: dict[str, object]) -> None:
        ack = AckMessage()  # type: ignore[no-untyped-call]
        ack.headers.message_id = headers.message_id
        ack.headers.content_type = Headers.CONTENT_TYPE_APPLICATION_JSON
        ack.message, ack.data = "OK", data
        with network_errors():
            await self._socket.send_json(ack.to_dict())  # type: ignore[no-untyped-call]

    async def _next_text(self) -> str:
        heard_at = time.monotonic()
        with network_errors():
            while True:
                try:
                    message = await self._socket.receive(timeout=PING_SECONDS)
                except TimeoutError:
                    await self._probe(quiet=time.monotonic() - heard_at)
                    continue
                if message.type is WSMsgType.PING:
                    await self._socket.pong(message.data)
                elif message.type not in (WSMsgType.TEXT, WSMsgType.PONG):
                    raise OutcomeUnknown("the connection to DingTalk was cut")
                heard_at = time.monotonic()
                self._alive()
                if message.type is WSMsgType.TEXT:
                    return str(message.data)

    async def _probe(self, quiet: float) -> None:
        """The monotonic clock stands still during sleep, after which a socket only looks open."""
        before, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        if abs(self._clock_offset - before) > _CLOCK_JUMP_SECONDS:
            raise OutcomeUnknown("the clock jumped, as it does when the machine has slept")
        if quiet > SILENCE_SECONDS:
            raise OutcomeUnknown(f"DingTalk has been silent for {quiet:.0f} s")
        await self._socket.ping()
