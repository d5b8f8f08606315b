"""Slack's Web API and file hosts, raising `ChatError`."""

import logging
from typing import Any, Literal

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from adapters.chats.shared import web
from adapters.chats.slack.settings import SlackSettings
from imbridge.ports.chat import Attachment, BadCredentials, OutcomeUnknown, Refused, RetryAfter

# At lower levels the SDK logs whole requests and replies.
SDK_LOG = logging.getLogger(f"{__package__}.sdk")
SDK_LOG.setLevel(logging.WARNING)

_BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "not_allowed_token_type",
}
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}


class SlackRefusal(Refused):
    """An error that Slack's Web API returned."""

    def __init__(self, method: str, code: str, needed: str | None) -> None:
        advice = f" (add the scope {needed}, then reinstall the app)" if needed else ""
        if code in ("not_in_channel", "channel_not_found"):
            advice = " (/invite the bot to the channel)"
        super().__init__(f"Slack refused {method}: {code}{advice}")
        self.code = code


class Api:
    """A client for Slack's Web API."""

    def __init__(self, settings: SlackSettings) -> None:
        self._root = (settings.api_url or "https://slack.com").rstrip("/")
        self._tokens = {
            "bot_token": settings.bot_token.get_secret_value().strip(),
            "app_token": settings.app_token.get_secret_value().strip(),
        }
        self._session: aiohttp.ClientSession | None = None
        self._client = AsyncWebClient(
            base_url=f"{self._root}/api/", logger=SDK_LOG, retry_handlers=[]
        )
        self._client.proxy = None  # it takes HTTPS_PROXY but not NO_PROXY; our session takes both

    def open(self) -> None:
        self._session = self._session or web.new_session()

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    @property
    def session(self) -> aiohttp.ClientSession:
        if self._session is None:
            raise OutcomeUnknown("not connected to Slack")
        return self._session

    async def call(
        self,
        method: str,
        *,
        json: dict[str, Any] | None = None,
        token: Literal["bot_token", "app_token"] = "bot_token",
        **form: str | int | None,
    ) -> AsyncSlackResponse:
        """Methods that read take a form; only those that write take JSON."""
        self._client.session = self.session  # without ours, the SDK would make its own
        try:
            with web.reaching("Slack"):
                return await self._client.api_call(
                    method,
                    json=json and {k: v for k, v in json.items() if v is not None},
                    data={k: v for k, v in form.items() if v is not None} or None,
                    headers={"Authorization": f"Bearer {self._tokens[token]}"},
                )
        except SlackApiError as error:
            failure = _translated(error.response, method, token)
        raise failure

    async def send_file(self, address: str, content: bytes) -> None:
        """The address is its own credential."""
        with web.reaching("Slack"):
            async with self.session.post(address, data=content, timeout=web.TRANSFER) as response:
                web.check_status("Slack", response.status, response.headers)

    async def fetch(self, attachment: Attachment, limit: int) -> bytes:
        if not self._is_slacks(attachment.handle):
            raise Refused("the file is kept outside Slack")
        # aiohttp drops this header if a redirect leads to another host.
        headers = {"Authorization": f"Bearer {self._tokens['bot_token']}"}
        with web.reaching("Slack"):
            async with self.session.get(
                attachment.handle, headers=headers, timeout=web.TRANSFER
            ) as response:
                web.check_status("Slack", response.status, response.headers)
                if response.content_type == "text/html" and "html" not in attachment.media_type:
                    raise Refused("Slack sent its sign-in page: the app needs the scope files:read")
                return await web.read_at_most(response, limit)

    def _is_slacks(self, address: str) -> bool:
        try:
            url, root = URL(address), URL(self._root)
        except ValueError:
            return False
        return (url.scheme, url.host, url.port) in {
            ("https", "files.slack.com", 443),
            (root.scheme, root.host, root.port),
            (root.scheme, f"files.{root.host}", root.port),
        }


def _translated(response: object, method: str, token: str) -> Exception:
    if not isinstance(response, AsyncSlackResponse):
        return OutcomeUnknown("Slack's answer could not be read")
    body = response.data if isinstance(response.data, dict) else {}
    code = body.get("error")
    if code in _BAD_TOKEN or (code == "missing_scope" and token == "app_token"):
        where = "OAuth & Permissions"
        if token == "app_token":
            where = "Basic Information > App-Level Tokens, with the scope connections:write"
        return BadCredentials(f"Slack rejected chats.slack.{token} ({code}): copy it from {where}")
    if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
        return RetryAfter(web.retry_seconds(response.headers))
    if not code or code in _PASSING or response.status_code >= 500:
        return OutcomeUnknown(f"Slack failed: {code or f'HTTP {response.status_code}'}")
    return SlackRefusal(method, code, body.get("needed"))
