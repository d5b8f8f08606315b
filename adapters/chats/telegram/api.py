"""The Bot API: python-telegram-bot's client over our own transport, raising `ChatError`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast
from urllib.parse import quote

import aiohttp
from telegram import Bot, error
from telegram.request import BaseRequest, RequestData

from adapters.chats.shared import web
from adapters.chats.telegram.upgrades import Upgrades
from imbridge.ports.chat import BadCredentials, ChatError, OutcomeUnknown, Refused, RetryAfter

_UPDATES = ["message", "edited_message", "callback_query", "stopped_message_generation"]
_POLL_GRACE_SECONDS = 10  # a poll that is this late is on a dead connection


class Transport(BaseRequest):
    """Adds the token to each address. The SDK logs and quotes its own, so it never gets ours."""

    def __init__(self, root: str, token: str) -> None:
        self._root = root.rstrip("/")
        self._token = quote(token, safe=":")
        self._session: aiohttp.ClientSession | None = None

    @property
    def read_timeout(self) -> float:
        return web.CALL_SECONDS

    async def initialize(self) -> None:
        self._session = self._session or web.new_session()

    async def shutdown(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: object = None,
        write_timeout: object = None,
        connect_timeout: object = None,
        pool_timeout: object = None,
    ) -> tuple[int, bytes]:
        data = request_data or RequestData()
        form = aiohttp.FormData(data.json_parameters, quote_fields=False)
        for field, (name, content, media_type) in data.multipart_data.items():
            form.add_field(field, content, filename=name, content_type=media_type)
        seconds = read_timeout if isinstance(read_timeout, int) else web.CALL_SECONDS
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=10)
        with web.reaching("Telegram"):
            async with self._open_session.post(
                f"{self._root}/bot{self._token}{url}",
                data=form,
                timeout=web.TRANSFER if data.contains_files else timeout,
            ) as response:
                body = await response.read()
            if response.status == 429 and body.startswith(b"{"):  # the SDK warns as it reads this
                raise RetryAfter(json.loads(body).get("parameters", {}).get("retry_after", 1))
        if not body.lstrip().startswith(b"{"):  # a gateway's page, which may quote the address
            web.check_status("Telegram", response.status, response.headers)
            raise OutcomeUnknown("the answer is not from Telegram's Bot API")
        return response.status, body if response.ok else body.replace(self._token.encode(), b"...")

    async def fetch(self, path: str, limit: int) -> bytes:
        address = f"{self._root}/file/bot{self._token}/{quote(path.lstrip('/'))}"
        with web.reaching("Telegram"):
            async with self._open_session.get(address, timeout=web.TRANSFER) as response:
                web.check_status("Telegram", response.status, response.headers)
                return await web.read_at_most(response, limit)

    @property
    def _open_session(self) -> aiohttp.ClientSession:
        if self._session is None:
            raise OutcomeUnknown("not connected to Telegram")
        return self._session


class Api(Bot):
    """A client for the Bot API."""

    def __init__(self, transport: Transport) -> None:
        super().__init__(
            "unused",
            base_url=lambda _: "",
            base_file_url=lambda _: "",
            request=transport,
            get_updates_request=transport,
        )
        self._upgrades = Upgrades()

    @property
    def upgrades(self) -> Upgrades:
        return self._upgrades

    async def _do_post(self, endpoint: str, data: dict[str, Any], **timeouts: Any) -> Any:
        """Every call passes here, so that no other code needs to know of upgraded groups."""
        upgrades = self._upgrades
        try:
            result = await super()._do_post(endpoint, upgrades.outgoing(data), **timeouts)
        except error.ChatMigrated as upgraded:
            upgrades.learn(data["chat_id"], upgraded.new_chat_id)
            result = await super()._do_post(endpoint, upgrades.outgoing(data), **timeouts)
        if isinstance(result, list):
            for update in result:
                upgrades.incoming(update)
        elif upgrades.outgoing(data) is not data:  # else the caller named the room by its own id
            upgrades.incoming(result)
        return result

    async def poll(self, offset: int | None, seconds: int) -> list[dict[str, Any]]:
        """Updates as they came: `get_updates` fails a whole batch for one that it cannot read."""
        request = {
            "offset": offset,
            "timeout": seconds,
            "allowed_updates": _UPDATES,  # or an earlier program's list holds
        }
        with chat_errors():
            updates = await self._post(
                "getUpdates", request, read_timeout=seconds + _POLL_GRACE_SECONDS
            )
        return cast(list[dict[str, Any]], updates)


@contextmanager
def chat_errors() -> Iterator[None]:
    try:
        yield
    except error.TelegramError as failure:
        raise _translated(failure) from None


def _translated(failure: error.TelegramError) -> Exception:
    match failure:
        case error.NetworkError(__cause__=ChatError() as ours):  # the SDK wraps the transport's
            return ours
        case error.InvalidToken():
            return BadCredentials(
                "Telegram rejected chats.telegram.token: copy it again from @BotFather"
            )
        case error.Conflict() if "webhook" in failure.message.lower():
            return OutcomeUnknown(
                "Telegram sends this bot's messages to a webhook (409 Conflict): "
                "remove it with deleteWebhook, or give imbridge a bot of its own"
            )
        case error.Conflict():
            return OutcomeUnknown(
                "another program is polling this Telegram bot (409 Conflict): "
                "stop it, or give imbridge a bot of its own"
            )
        case error.BadRequest() | error.Forbidden() | error.ChatMigrated():
            return Refused(f"Telegram refused: {failure.message}")
        case _:
            return OutcomeUnknown(f"Telegram failed: {failure.message}")
