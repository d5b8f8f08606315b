"""Discord's HTTP API: one attempt a call, and errors that hold no address or credential.

discord.py repeats failed posts by itself and sleeps through throttling, so it is not used.
"""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar

import aiohttp
from pydantic import BaseModel, ValidationError

from adapters.chats.discord.settings import DiscordSettings
from adapters.chats.shared import web
from adapters.chats.shared.recent import Recent
from adapters.chats.shared.wire import Wire, compact_json
from imbridge.ports.chat import BadCredentials, OutcomeUnknown, Refused, RetryAfter

M = TypeVar("M", bound=BaseModel)

UNKNOWN_CHANNEL, UNKNOWN_MESSAGE = 10003, 10008
BAD_TOKEN = (
    "Discord rejected chats.discord.token: choose Reset Token on the application's Bot page, "
    "and copy the new one"
)

_USER_AGENT = "DiscordBot (imbridge, 0.1)"  # without this form, Cloudflare may block a call
_LARGEST_FRAME = 32 * 2**20  # a large server describes itself in one
_EVERY_ROUTE = "all"
_MESSAGE_ID = re.compile(r"(?<=/messages/)\d+")
_ADVICE = {
    50001: " Let the bot's role view the channel.",
    50013: " `imbridge doctor` names the permission; the channel may also deny it.",
}


class _Failure(Wire):
    code: int = 0
    message: str = ""
    retry_after: float | None = None


class Rejected(Refused):
    """By Discord itself, not by something on the way."""

    def __init__(self, code: int, message: str) -> None:
        advice = _ADVICE.get(code, "")
        super().__init__(f"Discord refused the request: {message[:300]} ({code}).{advice}")
        self.code = code


class Api(web.Client):
    """A client for Discord's HTTP API."""

    def __init__(self, settings: DiscordSettings) -> None:
        self.token = settings.token.get_secret_value().strip()
        self._root = (settings.api_url or "https://discord.com").rstrip("/") + "/api/v10"
        self._spent_until = Recent[float]()  # by route

    async def call(
        self,
        method: str,
        path: str,
        reply: type[M],
        body: Mapping[str, object] | aiohttp.FormData | None = None,
    ) -> M:
        route = f"{method} {_MESSAGE_ID.sub('', path.partition('?')[0])}"
        is_callback = path.startswith("/interactions/")  # these are outside the bot's quota
        for quota in (route,) if is_callback else (route, _EVERY_ROUTE):
            if (wait := (self._spent_until.get(quota) or 0) - time.monotonic()) > 0:
                raise RetryAfter(wait)
        headers = {"Authorization": f"Bot {self.token}", "User-Agent": _USER_AGENT}
        response, content = await self.exchange("Discord", method, self._root + path, body, headers)
        self._note_quota(route, response.headers)
        if not response.ok:
            self._raise_failure(route, response, content, is_callback=is_callback)
        try:
            return reply.model_validate_json(content or "{}")
        except ValidationError:
            raise OutcomeUnknown("the answer is not from Discord's API") from None

    async def connect(self, address: str) -> aiohttp.ClientWebSocketResponse:
        with web.reaching("Discord's gateway"):
            return await self.session.ws_connect(
                address,
                params={"v": "10", "encoding": "json"},
                headers={"User-Agent": _USER_AGENT},
                autoclose=False,  # that would answer with the code that ends the session
                max_msg_size=_LARGEST_FRAME,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )

    def _note_quota(self, route: str, headers: Mapping[str, str]) -> None:
        """Many refusals get an IP address banned, so a spent quota is not tried."""
        if headers.get("X-RateLimit-Remaining") == "0":
            with suppress(ValueError):
                seconds = float(headers.get("X-RateLimit-Reset-After", ""))
                self._spent_until[route] = time.monotonic() + seconds

    def _raise_failure(
        self, route: str, response: aiohttp.ClientResponse, content: bytes, *, is_callback: bool
    ) -> None:
        failure = _Failure()
        with suppress(ValidationError):
            failure = _Failure.model_validate_json(content)
        if response.status == 401 and not is_callback:
            raise BadCredentials(BAD_TOKEN)
        if response.status == 429:
            seconds = failure.retry_after or web.retry_seconds(response.headers)
            # An answer that is not Discord's own is Cloudflare's, and holds for every route.
            everywhere = "X-RateLimit-Global" in response.headers or not failure.retry_after
            self._spent_until[_EVERY_ROUTE if everywhere else route] = time.monotonic() + seconds
            raise RetryAfter(seconds)
        if failure.code and response.status < 500:
            raise Rejected(failure.code, failure.message)
        web.check_status("Discord", response.status, response.headers)


def with_file(fields: Mapping[str, object], name: str, content: bytes) -> aiohttp.FormData:
    """The name travels in the JSON, where it needs no quoting."""
    form = aiohttp.FormData()
    described = {**fields, "attachments": [{"id": 0, "filename": name}]}
    form.add_field("payload_json", compact_json(described), content_type="application/json")
    form.add_field("files[0]", content, filename=name)
    return form
