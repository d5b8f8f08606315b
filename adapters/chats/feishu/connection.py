"""The long connection. An event is acknowledged only once it has been handled."""

import asyncio
import base64
import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn

from aiohttp import ClientWebSocketResponse, ClientWSTimeout, WSMsgType
from yarl import URL

from adapters.chats.feishu.api import Api
from adapters.chats.feishu.events import Events, read_event
from adapters.chats.feishu.frames import CONTROL, DATA, Frame
from adapters.chats.feishu.wire import ClickEvent, MessageEvent
from adapters.chats.shared import web
from adapters.chats.shared.background import Backlog, until_one_ends
from adapters.chats.shared.recent import Recent
from adapters.chats.shared.wire import compact_json, encodable
from imbridge.ports.chat import OutcomeUnknown

_log = logging.getLogger(__name__)

PONG_SECONDS = 15.0
_LEAST_PING_SECONDS = 0.1
_MOST_PIECES = 16  # of one event
_MOST_UNFINISHED_EVENTS = 4


async def listen(api: Api, events: Events) -> None:
    """Raises when the connection is cut or has gone quiet."""
    endpoint = await api.endpoint()
    with web.reaching("Feishu's socket"):
        service = int(URL(endpoint.url).query.get("service_id", "0"))
        socket = await api.session.ws_connect(endpoint.url, timeout=ClientWSTimeout(ws_close=1))
    async with socket:
        await _Connection(socket, events).run(service, endpoint.ping_seconds)


class _Connection:
    def __init__(self, socket: ClientWebSocketResponse, events: Events) -> None:
        self._socket = socket
        self._events = events
        self._backlog = Backlog()
        self._heard = asyncio.Event()
        self._pieces = Recent[dict[int, bytes]](_MOST_UNFINISHED_EVENTS)

    async def run(self, service: int, ping_seconds: float) -> None:
        self._events.listener.alive()
        await until_one_ends(self._backlog.run(), self._read(), self._ping(service, ping_seconds))

    async def _ping(self, service: int, seconds: float) -> NoReturn:
        while True:
            self._heard.clear()
            await self._send(Frame(CONTROL, service, {"type": "ping"}))
            try:
                await asyncio.wait_for(self._heard.wait(), PONG_SECONDS)
            except TimeoutError:
                raise OutcomeUnknown("Feishu's socket went quiet") from None
            await asyncio.sleep(max(seconds, _LEAST_PING_SECONDS))

    async def _read(self) -> NoReturn:
        while True:
            message = await self._socket.receive()
            if message.type not in (WSMsgType.BINARY, WSMsgType.TEXT):
                raise OutcomeUnknown("Feishu's socket was cut")
            self._heard.set()
            self._events.listener.alive()
            try:
                frame = Frame.decode(message.data if message.type is WSMsgType.BINARY else b"")
                payload = self._whole_payload(frame) if frame.method == DATA else None
            except ValueError as error:
                _log.warning("Feishu sent a frame that could not be read: %s", error)
                continue
            if payload is not None:
                await self._take(frame, payload)

    def _whole_payload(self, frame: Frame) -> bytes | None:
        """None until all pieces of a large event have come."""
        count, index = int(frame.headers.get("sum", 1)), int(frame.headers.get("seq", 0))
        if count <= 1:
            return frame.payload
        if not 0 <= index < count <= _MOST_PIECES:
            raise ValueError(f"piece {index} of {count}")
        name = frame.headers.get("message_id", "")
        pieces = (self._pieces.pop(name) or {}) | {index: frame.payload}
        if len(pieces) < count:
            self._pieces[name] = pieces
            return None
        return b"".join(piece for _, piece in sorted(pieces.items()))

    async def _take(self, frame: Frame, payload: bytes) -> None:
        began = time.monotonic()
        match read_event(payload):
            case MessageEvent() as event:
                await self._backlog.add(partial(self._accept, event, frame, began))
            case ClickEvent() as click:
                await self._acknowledge(frame, began, await self._events.click(click))
            case _:
                await self._acknowledge(frame, began)

    async def _accept(self, event: MessageEvent, frame: Frame, began: float) -> None:
        await self._events.message(event)
        await self._acknowledge(frame, began)

    async def _acknowledge(self, frame: Frame, began: float, answer: object = None) -> None:
        result: dict[str, object] = {"code": 200}
        if answer is not None:
            result["data"] = base64.b64encode(encodable(compact_json(answer)).encode()).decode()
        headers = frame.headers | {"biz_rt": str(round(1000 * (time.monotonic() - began)))}
        await self._send(replace(frame, headers=headers, payload=compact_json(result).encode()))

    async def _send(self, frame: Frame) -> None:
        with suppress(ConnectionError):  # the next read reports a broken socket
            await self._socket.send_bytes(frame.encode())
