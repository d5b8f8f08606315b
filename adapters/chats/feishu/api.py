"""Feishu's HTTP API: one attempt a call, and errors that hold no address or credential.

The official SDKs block the event loop and log the socket's ticket, and the usual one takes
seconds to import, so neither is used.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

import aiohttp
from pydantic import AliasPath, Field, ValidationError

from adapters.chats.feishu.settings import FeishuSettings
from adapters.chats.shared import web
from adapters.chats.shared.tokens import AccessToken
from adapters.chats.shared.wire import Wire
from imbridge.ports.chat import BadCredentials, OutcomeUnknown, Refused, RetryAfter

W = TypeVar("W", bound=Wire)
Body = Mapping[str, object] | aiohttp.FormData | None

MISSING_SCOPE = (99991672, 230027)

_STALE_TOKEN = (99991661, 99991663, 99991665)
_WRONG_CREDENTIALS = (10003, 10012, 10014, 10015)
_OTHER_SITE = 1000040351
_THROTTLED = (99991400, 230020, 11232)
_PASSING = (1, 230049, 1000040343)
_MONTHS_QUOTA_IS_SPENT = 99991403
_ADVICE = {
    **dict.fromkeys(MISSING_SCOPE, "`imbridge doctor` names the missing permission"),
    _MONTHS_QUOTA_IS_SPENT: "the company's API calls for this month are used up",
    230002: "add the bot to the group",
    230006: "add the Bot feature to the app, and publish it",
    230013: "make the app available to this person, and publish it",
    99991401: "this machine is not on the app's list of IP addresses",
    1000040350: "too many programs are connected as this app",
}
_LONGEST_FAILURE = 2**16


class _Answer(Wire):
    code: int
    msg: str = ""
    data: object = None


class _Token(Wire):
    tenant_access_token: str
    expire: float = 7200


class Endpoint(Wire):
    """Where one connection may be opened. The address is a credential."""

    url: str = Field(alias="URL")
    ping_seconds: float = Field(120, validation_alias=AliasPath("ClientConfig", "PingInterval"))


class Rejected(Refused):
    """By Feishu itself, not by something on the way."""

    def __init__(self, code: int, message: str) -> None:
        advice = f": {_ADVICE[code]}" if code in _ADVICE else ""
        super().__init__(f"Feishu refused the request: {message} ({code}){advice}")
        self.code = code


class Api(web.Client):
    """A client for Feishu's HTTP API."""

    def __init__(self, settings: FeishuSettings) -> None:
        self.app_id = settings.app_id
        self._secret = settings.app_secret.get_secret_value().strip()
        self._root = (settings.api_url or "https://open.feishu.cn").rstrip("/")
        self._token = AccessToken(self._issue_token, _is_about_the_token)

    async def call(
        self, method: str, path: str, reply: type[W], body: Body | Callable[[], Body] = None
    ) -> W:
        """A form can be sent only once, so it is given as a function."""

        async def attempt(token: str) -> W:
            sent = body() if callable(body) and not isinstance(body, aiohttp.FormData) else body
            return await self._request(method, f"/open-apis{path}", reply, sent, token)

        return await self._token.use(attempt)

    async def download(self, path: str, limit: int) -> bytes:
        async def attempt(token: str) -> bytes:
            url, headers = f"{self._root}/open-apis{path}", _bearing(token)
            with web.reaching("Feishu"):
                async with self.session.get(url, headers=headers, timeout=web.TRANSFER) as response:
                    if not response.ok:
                        self._check(response, await web.read_at_most(response, _LONGEST_FAILURE))
                    return await web.read_at_most(response, limit)

        return await self._token.use(attempt)

    async def endpoint(self) -> Endpoint:
        credentials = {"AppID": self.app_id, "AppSecret": self._secret}
        try:
            return await self._request("POST", "/callback/ws/endpoint", Endpoint, credentials)
        except Rejected as refusal:
            if refusal.code == _OTHER_SITE:
                raise BadCredentials(
                    "the app belongs to the other site: set chats.feishu.api_url to "
                    "https://open.larksuite.com for Lark, and leave it out for Feishu"
                ) from None
            await self._issue_token()  # its codes for a wrong secret are documented
            raise

    async def _issue_token(self) -> tuple[str, float]:
        path = "/open-apis/auth/v3/tenant_access_token/internal"
        credentials = {"app_id": self.app_id, "app_secret": self._secret}
        try:
            token = await self._request("POST", path, _Token, credentials)
        except Rejected as refusal:
            if refusal.code not in _WRONG_CREDENTIALS:
                raise
            raise BadCredentials(
                f"Feishu rejected chats.feishu.app_id or app_secret ({refusal.code}): "
                "copy them again from the app's Credentials page (凭证与基础信息)"
            ) from None
        return token.tenant_access_token, token.expire

    async def _request(
        self, method: str, path: str, reply: type[W], body: Body, token: str = ""
    ) -> W:
        url = self._root + path
        response, content = await self.exchange("Feishu", method, url, body, _bearing(token))
        answer = self._check(response, content)
        with suppress(ValidationError):
            if answer and answer.data:
                return reply.model_validate(answer.data)
            if answer:  # the oldest calls have their result beside the code
                return reply.model_validate_json(content)
        raise OutcomeUnknown("the answer is not from Feishu's API")

    def _check(self, response: aiohttp.ClientResponse, content: bytes) -> _Answer | None:
        """Most failures come as HTTP 400, so the code is read first."""
        answer = None
        with suppress(ValidationError):
            answer = _Answer.model_validate_json(content)
        if answer and answer.code:
            code = answer.code
            if code in _THROTTLED or (response.status == 429 and code != _MONTHS_QUOTA_IS_SPENT):
                wait = response.headers.get("x-ogw-ratelimit-reset", "")
                raise RetryAfter(max(int(wait), 1) if wait.isdecimal() else 1)
            if code in _PASSING or response.status >= 500:
                raise OutcomeUnknown(f"Feishu had a passing error ({code})")
            message = answer.msg
            for secret in filter(None, (self._secret, self._token.value)):
                message = message.replace(secret, "…")
            raise Rejected(code, message[:300])
        web.check_status("Feishu", response.status, response.headers)
        return answer


def _bearing(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


def _is_about_the_token(refusal: Refused) -> bool:
    return isinstance(refusal, Rejected) and refusal.code in _STALE_TOKEN
