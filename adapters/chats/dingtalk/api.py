"""DingTalk's HTTP APIs: one attempt a call, and errors that hold no address or credential."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Literal, TypeVar
from urllib.parse import quote

import aiohttp
from pydantic import ValidationError
from yarl import URL

from adapters.chats.dingtalk.settings import DingTalkSettings
from adapters.chats.dingtalk.wire import Wire
from adapters.chats.shared import web
from adapters.chats.shared.tokens import AccessToken
from imbridge.ports.chat import BadCredentials, File, OutcomeUnknown, Refused, RetryAfter

_BAD_TOKEN = {"InvalidAuthentication", "40001", "40014", "42001"}
_THROTTLED = {"90002": 1, "90018": 1, "130101": 60, "410100": 60}  # code: seconds to wait
_THROTTLED |= dict.fromkeys(
    ("send.too.fast", "send.byToken.tooFast", "too.many.group", "too.many.people"), 10
)
_BUSY = re.compile(r"-1|(.*\.)?(system|unknown|internal)\.?(error|busy)", re.IGNORECASE)

W = TypeVar("W", bound=Wire)


class _Failure(Wire):
    code: str = ""  # from api.dingtalk.com, with an HTTP error
    message: str = ""
    errcode: int = 0  # from oapi.dingtalk.com, inside HTTP 200
    errmsg: str = ""


class _Token(Wire):
    access_token: str
    expire_in: float = 7200


class _Ticket(Wire):
    endpoint: str
    ticket: str


class _Media(Wire):
    media_id: str


class _Download(Wire):
    download_url: str


class Rejected(Refused):
    """By DingTalk itself, not by something on the way."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"DingTalk refused the request: {message} ({code})")
        self.code = code


def _is_about_the_token(refusal: Refused) -> bool:
    return isinstance(refusal, Rejected) and refusal.code in _BAD_TOKEN


class Api(web.Client):
    """A client for DingTalk's HTTP APIs."""

    def __init__(self, settings: DingTalkSettings) -> None:
        self._id = settings.client_id
        self._secret = settings.client_secret.get_secret_value().strip()
        self._own_root = settings.api_url.rstrip("/")
        self._root = self._own_root or "https://api.dingtalk.com"
        self._oapi_root = self._own_root or "https://oapi.dingtalk.com"
        self._token = AccessToken(self._issue_token, _is_about_the_token)

    async def token(self) -> str:
        return await self._token.get()

    async def call(self, method: str, path: str, body: Mapping[str, object], reply: type[W]) -> W:
        url = self._root + path
        return await self._token.use(lambda token: self._request(method, url, body, reply, token))

    async def post_to_webhook(self, webhook: str, body: Mapping[str, object]) -> None:
        url = self._own_root + URL(webhook).raw_path_qs if self._own_root else webhook
        await self._request("POST", url, body, Wire)

    async def is_own_organization(self, corp_id: str) -> bool:
        """An internal app is given a token for its own organization and for no other."""
        url = f"{self._root}/v1.0/oauth2/{quote(corp_id, safe='')}/token"
        grant = {"client_id": self._id, "client_secret": self._secret}
        try:
            await self._request("POST", url, grant | {"grant_type": "client_credentials"}, _Token)
        except Rejected:
            return False
        return True

    async def upload(self, file: File, kind: Literal["file", "image"] = "file") -> str:
        async def attempt(token: str) -> _Media:
            form = aiohttp.FormData({"type": kind})
            # Only the extension counts here. The name travels with the message.
            form.add_field("media", file.content, filename=f"file{PurePosixPath(file.name).suffix}")
            url = f"{self._oapi_root}/media/upload?access_token={quote(token)}"
            return await self._request("POST", url, form, _Media)

        return (await self._token.use(attempt)).media_id

    async def download(self, code: str, limit: int) -> bytes:
        request = {"robotCode": self._id, "downloadCode": code}
        found = await self.call("POST", "/v1.0/robot/messageFiles/download", request, _Download)
        url = found.download_url
        if self._root.startswith("https:") and url.startswith("http:"):
            url = url.replace("http:", "https:", 1)  # the file store serves both
        return await self.fetch("DingTalk's file store", url, limit)

    async def connect(self, *topics: str) -> aiohttp.ClientWebSocketResponse:
        """Open a Stream socket. The caller answers pings."""
        request = {
            "clientId": self._id,
            "clientSecret": self._secret,
            "subscriptions": [{"type": "CALLBACK", "topic": topic} for topic in topics],
            "ua": "imbridge",
        }
        opened = await self._sign_in("/v1.0/gateway/connections/open", request, _Ticket)
        with web.reaching("DingTalk's socket"):
            return await self.session.ws_connect(
                opened.endpoint,
                params={"ticket": opened.ticket},
                autoping=False,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )

    async def _sign_in(self, path: str, body: Mapping[str, object], reply: type[W]) -> W:
        try:
            return await self._request("POST", self._root + path, body, reply)
        except Rejected as error:
            if "AccessDenied" in error.code:  # as by the app's list of IP addresses
                raise
            raise BadCredentials(
                f"DingTalk rejected chats.dingtalk.client_id or client_secret ({error.code}): "
                "copy them again from the app's Credentials page (凭证与基础信息)"
            ) from None

    async def _issue_token(self) -> tuple[str, float]:
        credentials = {"appKey": self._id, "appSecret": self._secret}
        fresh = await self._sign_in("/v1.0/oauth2/accessToken", credentials, _Token)
        return fresh.access_token, fresh.expire_in

    async def _request(
        self,
        method: str,
        url: str,
        body: Mapping[str, object] | aiohttp.FormData,
        reply: type[W],
        token: str = "",
    ) -> W:
        headers = {"x-acs-dingtalk-access-token": token} if token else {}
        response, content = await self.exchange("DingTalk", method, url, body, headers)
        self._check_failure(response, content)
        web.check_status("DingTalk", response.status, response.headers)
        try:
            return reply.model_validate_json(content)
        except ValidationError:
            raise OutcomeUnknown("the answer is not from DingTalk's API") from None

    def _check_failure(self, response: aiohttp.ClientResponse, content: bytes) -> None:
        try:
            failure = _Failure.model_validate_json(content)
        except ValidationError:
            return
        code = str(failure.errcode or ("" if response.ok else failure.code))
        if not code or response.status == 429:
            return
        if "QpsLimit" in code or code in _THROTTLED:
            raise RetryAfter(_THROTTLED.get(code, 1))
        if response.status >= 500 or _BUSY.fullmatch(code):
            raise OutcomeUnknown(f"DingTalk had a server error ({code})")
        message = failure.errmsg or failure.message or "no reason given"
        for secret in filter(None, (self._secret, self._token.value, *response.url.query.values())):
            message = message.replace(secret, "…")
        raise Rejected(code, message[:300])
