"""The Bolt app that hands Slack's events to the core."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.web.async_client import AsyncWebClient

from adapters.chats.shared.errands import Errands, best_effort
from adapters.chats.slack import inbound
from adapters.chats.slack.api import SDK_LOG, Api
from adapters.chats.slack.people import People
from adapters.chats.slack.wire import Event, Press
from approvals_cards.slack import escape
from imbridge.ports.chat import Listener

_log = logging.getLogger(__name__)
_ANY = re.compile("")


class Events:
    def __init__(self, listener: Listener, people: People, api: Api, errands: Errands) -> None:
        self._listener = listener
        self._people = people
        self._api = api
        self._errands = errands
        self._app = AsyncApp(
            name="imbridge",
            logger=SDK_LOG,
            client=AsyncWebClient(logger=SDK_LOG),  # never called, so it needs no token
            authorize=_authorize,  # also holds if SLACK_CLIENT_ID turns on Bolt's OAuth mode
            process_before_response=True,
            request_verification_enabled=False,  # signatures are for HTTP
            ignoring_self_events_enabled=False,
        )
        self._app.event(re.compile("^(message|app_mention)$"))(self._on_message)
        self._app.event(_ANY)(_ignore)
        self._app.block_action(_ANY)(self._on_click)
        self._app.error(_reraise)

    async def handle(self, envelope: SocketModeRequest) -> None:
        """Returns if the envelope may be acknowledged, whether or not it was of use."""
        request = None
        with _skipping_unreadable():
            context = {"envelope_id": envelope.envelope_id}
            request = AsyncBoltRequest(mode="socket_mode", body=envelope.payload, context=context)
        if request:
            await self._app.async_dispatch(request)

    async def _on_message(self, body: dict[str, Any]) -> None:
        message = None
        with _skipping_unreadable():
            message = inbound.read(Event.model_validate(body), self._people)
        if message:
            if message.addressed:
                self._people.look_up([message.sender.id])
            await self._listener.accept(message)

    async def _on_click(
        self, body: dict[str, Any], context: AsyncBoltContext, ack: AsyncAck
    ) -> None:
        click = None
        with _skipping_unreadable():
            press = Press.model_validate(body)
            click = inbound.click(press, context["envelope_id"], self._people)
        if click and (notice := await self._listener.click(click)):
            self._errands.start(partial(self._tell, press, notice))
        await ack()

    async def _tell(self, press: Press, notice: str) -> None:
        message = {
            "channel": press.container.channel_id,
            "thread_ts": press.container.thread_ts or press.message.thread_ts,
            "user": press.user.id,
            "text": escape(notice),
        }
        async with best_effort("answer a click on Slack"):
            await self._api.call("chat.postEphemeral", json=message)


async def _authorize() -> AuthorizeResult:
    """There is one workspace, and its token stays with `Api`."""
    return AuthorizeResult(enterprise_id=None, team_id=None)


async def _ignore() -> None:
    """Or Bolt would warn of each event that nothing listens for."""


async def _reraise(error: Exception) -> None:
    raise error


@contextmanager
def _skipping_unreadable() -> Iterator[None]:
    """Slack would only send the same again."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        _log.exception("skipped an event from Slack that could not be read")
