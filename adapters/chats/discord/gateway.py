"""The gateway's socket: start or resume a session, keep it alive, and pass on its events.

discord.py moves past an event before its handler has run, so one that could not be stored would
be lost.
"""

import asyncio
import random
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NoReturn

from aiohttp import ClientWebSocketResponse, WSMsgType
from pydantic import ValidationError

from adapters.chats.discord.api import BAD_TOKEN, Api
from adapters.chats.discord.events import Events
from adapters.chats.discord.session import Position, SessionBudget
from adapters.chats.discord.wire import Application, Frame, GatewayInfo
from adapters.chats.shared import web
from adapters.chats.shared.background import Backlog, until_one_ends
from imbridge.ports.chat import BadCredentials, Listener, OutcomeUnknown

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME = 0, 1, 2, 6
_RECONNECT, _INVALID, _HELLO, _ACK = 7, 9, 10, 11
_SERVERS_AND_MESSAGES = 1 << 0 | 1 << 9 | 1 << 12
_MESSAGE_CONTENT = 1 << 15
_KEEP_THE_SESSION = 4000  # closing with 1000 or 1001 would end it
_SESSION_IS_GONE = (4007, 4009)
_FINAL = {
    4004: BAD_TOKEN,
    4010: "Discord rejected the connection's shard",
    4011: "the bot is in too many Discord servers for one connection",
    4012: "Discord no longer serves this version of its API: upgrade imbridge",
    4013: "Discord rejected the bot's intents: upgrade imbridge",
    4014: "Discord refused the Message Content Intent: switch it on in the application's Bot page",
}
_HELLO_SECONDS = 15
_MOST_RESUMES = 3  # in a row without success; then a new session is started


class _Closed(OutcomeUnknown):
    def __init__(self, code: int | None) -> None:
        super().__init__(f"Discord's gateway {f'closed with code {code}' if code else 'was cut'}")
        self.code = code


class Gateway:
    """The connection on which Discord delivers events."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._budget = SessionBudget()
        self._resumes = 0

    async def run(self, listener: Listener, position: Position, events: Events) -> NoReturn:
        while True:  # a connection ends without an error only if Discord asks for a new one
            if self._resumes >= _MOST_RESUMES:
                position.lose_session()
            address, opening = await self._opening(position, events)
            async with greeted(self._api, address) as (socket, interval):
                connection = _Connection(socket, listener, position, events)
                try:
                    if opening["op"] == _IDENTIFY:
                        self._budget.spend()
                    await connection.run(opening, interval)
                finally:
                    if connection.is_ready:
                        self._resumes = 0

    async def _opening(self, position: Position, events: Events) -> tuple[str, dict[str, object]]:
        api = self._api
        if position.session_id:
            self._resumes += 1
            where = {"session_id": position.session_id, "seq": position.sequence}
            return position.resume_url, {"op": _RESUME, "d": {"token": api.token, **where}}
        info = await api.call("GET", "/gateway/bot", GatewayInfo)
        self._budget.check(info)
        application = await api.call("GET", "/applications/@me", Application)
        events.reader.has_content = application.reads_content
        identity = {
            "token": api.token,
            "intents": _SERVERS_AND_MESSAGES | _MESSAGE_CONTENT * application.reads_content,
            "properties": {"os": sys.platform, "browser": "imbridge", "device": "imbridge"},
        }
        return info.url, {"op": _IDENTIFY, "d": identity}


@asynccontextmanager
async def greeted(api: Api, address: str) -> AsyncIterator[tuple[ClientWebSocketResponse, float]]:
    """A socket that has no session yet, and the seconds between its heartbeats."""
    socket = await api.connect(address)
    try:
        with web.reaching("Discord's gateway"):
            hello = await asyncio.wait_for(_receive(socket), _HELLO_SECONDS)
        match hello.d:
            case {"heartbeat_interval": int(interval)} if hello.op == _HELLO and interval > 0:
                yield socket, interval / 1000
            case _:
                raise OutcomeUnknown("the greeting is not from Discord's gateway")
    finally:
        await socket.close(code=_KEEP_THE_SESSION)


async def _receive(socket: ClientWebSocketResponse) -> Frame:
    message = await socket.receive()
    if message.type is not WSMsgType.TEXT:
        code = message.data if message.type is WSMsgType.CLOSE else None
        raise BadCredentials(_FINAL[code]) if code in _FINAL else _Closed(code)
    try:
        return Frame.model_validate_json(message.data)
    except ValidationError:
        return Frame(op=-1)  # a new connection would only be sent the same again


class _Connection:
    def __init__(
        self,
        socket: ClientWebSocketResponse,
        listener: Listener,
        position: Position,
        events: Events,
    ) -> None:
        self.is_ready = False
        self._socket = socket
        self._listener = listener
        self._position = position
        self._events = events
        self._backlog = Backlog()
        self._received = position.sequence
        self._is_answered = True

    async def run(self, opening: dict[str, object], interval: float) -> None:
        await self._send(opening)
        try:
            await until_one_ends(self._backlog.run(), self._read(), self._beat(interval))
        except _Closed as closed:
            if closed.code in _SESSION_IS_GONE:
                self._position.lose_session()
            raise

    async def _read(self) -> None:
        while True:
            frame = await _receive(self._socket)
            if frame.op == _DISPATCH:
                await self._dispatch(frame)
            elif frame.op == _HEARTBEAT:
                await self._send_heartbeat()
            elif frame.op == _ACK:
                self._is_answered = True
            elif frame.op == _RECONNECT and self.is_ready:
                return
            elif frame.op in (_RECONNECT, _INVALID):
                if frame.op == _INVALID and not frame.d:
                    self._position.lose_session()
                raise OutcomeUnknown("Discord ended the session")
            if self.is_ready:
                self._listener.alive()

    async def _dispatch(self, frame: Frame) -> None:
        self._received = frame.s
        match frame.t, frame.d:
            case "READY", {"session_id": str(session_id), "resume_gateway_url": str(address)}:
                self._position.session_id, self._position.resume_url = session_id, address
                self._position.sequence = frame.s
            case "INTERACTION_CREATE", _:
                await self._events.click(frame.d)
        self.is_ready |= frame.t in ("READY", "RESUMED")
        await self._backlog.add(partial(self._handle, frame))

    async def _handle(self, frame: Frame) -> None:
        """The position moves only afterwards, so Discord replays what could not be stored."""
        await self._events.catch_up()
        if frame.t in ("MESSAGE_CREATE", "MESSAGE_UPDATE"):
            await self._events.message(frame.d, is_update=frame.t == "MESSAGE_UPDATE")
        self._position.sequence = frame.s
        self._position.store(self._listener)

    async def _beat(self, interval: float) -> NoReturn:
        await asyncio.sleep(interval * random.random())
        while self._is_answered:
            self._is_answered = False
            await self._send_heartbeat()
            await asyncio.sleep(interval)
        raise OutcomeUnknown("Discord's gateway went quiet")

    async def _send_heartbeat(self) -> None:
        await self._send({"op": _HEARTBEAT, "d": self._received or None})

    async def _send(self, frame: dict[str, object]) -> None:
        with suppress(ConnectionError):  # the next read reports a broken socket
            await self._socket.send_json(frame)
