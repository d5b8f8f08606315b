"""Socket Mode's connection.

The SDK's client retries a bad token for ever, takes ten seconds to see a cut and ignores
NO_PROXY, so the socket is ours. It tries once; the core decides when to try again.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

from aiohttp import ClientWebSocketResponse, ClientWSTimeout, WSMessage, WSMsgType
from slack_sdk.socket_mode.request import SocketModeRequest

from adapters.chats.shared import web
from adapters.chats.slack.api import Api
from imbridge.ports.chat import OutcomeUnknown, Refused

Handler = Callable[[SocketModeRequest], Awaitable[None]]

HEARTBEAT_SECONDS = 10  # a ping that goes unanswered for half as long ends the connection
_DRAIN_SECONDS = 0.3


async def new_address(api: Api) -> str:
    return str((await api.call("apps.connections.open", token="app_token"))["url"])


async def connect(api: Api) -> ClientWebSocketResponse:
    address = await new_address(api)
    with web.reaching("Slack's socket"):
        return await api.session.ws_connect(
            address,
            heartbeat=HEARTBEAT_SECONDS,
            autoping=False,  # so that we see the pongs, as signs of life
            timeout=ClientWSTimeout(ws_close=1),
        )


async def run(api: Api, handle: Handler, alive: Callable[[], None]) -> NoReturn:
    socket = await connect(api)
    try:
        while True:
            frame = await socket.receive()
            if frame.type not in (WSMsgType.TEXT, WSMsgType.BINARY, WSMsgType.PING, WSMsgType.PONG):
                quiet = isinstance(socket.exception(), TimeoutError)
                raise OutcomeUnknown(f"Slack's socket {'went quiet' if quiet else 'was cut'}")
            alive()
            if await _take(socket, frame, handle) == "disconnect":
                # The next one is opened first, since Slack never sends a click twice.
                retiring, socket = socket, await connect(api)
                async with retiring:
                    await _drain(retiring, handle)
    finally:
        await socket.close()


async def _drain(socket: ClientWebSocketResponse, handle: Handler) -> None:
    with suppress(TimeoutError):
        while not socket.closed:
            async with asyncio.timeout(_DRAIN_SECONDS):
                frame = await socket.receive()
            await _take(socket, frame, handle)


async def _take(socket: ClientWebSocketResponse, frame: WSMessage, handle: Handler) -> str | None:
    """Act on a frame, and return the type of its message."""
    # Here and below, a write fails only on a broken socket, which the next read reports.
    if frame.type is WSMsgType.PING:
        with suppress(ConnectionError):
            await socket.pong(frame.data)
    if frame.type is not WSMsgType.TEXT or not frame.data.startswith("{"):
        return None
    with web.reaching("Slack's socket"):
        message = json.loads(frame.data)
    match message:
        case {"type": "disconnect", "reason": "link_disabled"}:
            raise Refused("Socket Mode is switched off in the Slack app's settings")
        case {"type": "disconnect", "reason": "too_many_websockets"}:
            raise OutcomeUnknown("too many programs are connected with this Slack app's token")
        case {"envelope_id": envelope_id}:
            if isinstance(payload := message.get("payload"), dict):
                await handle(SocketModeRequest(message.get("type", ""), envelope_id, payload))
            with suppress(ConnectionError):
                await socket.send_json({"envelope_id": envelope_id})
    kind: str | None = message.get("type")
    return kind
