"""The Bolt app that sorts Slack's events, and the way from there to the core."""

import logging
import re
from dataclasses import replace
from functools import partial
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.web.async_client import AsyncWebClient

from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.slack import inbound
from adapters.chats.slack.api import SDK_LOG, Api
from adapters.chats.slack.files import with_file_details
from adapters.chats.slack.people import UserDirectory
from adapters.chats.slack.status import StopPress, ThreadStatus
from adapters.chats.slack.wire import Event, Press
from approvals_cards.slack import escape
from imbridge.ports.chat import Listener

_log = logging.getLogger(__name__)
_ANY = re.compile("")


class Events:
    """Hands Slack's events and clicks to the core."""

    def __init__(
        self,
        listener: Listener,
        people: UserDirectory,
        status: ThreadStatus,
        api: Api,
        background: BackgroundCalls,
        *,
        names_newcomers: bool,
    ) -> None:
        """An approver who lets someone in needs the name, and may get no second message."""
        self._names_newcomers = names_newcomers
        self._listener = listener
        self._people = people
        self._status = status
        self._api = api
        self._background = background
        self._app = _new_app()

    async def handle(self, envelope: SocketModeRequest) -> None:
        """Returns if the envelope may be acknowledged, whether or not it was of use.

        The core is called outside Bolt, which would swallow its failure to store a message.
        """
        for found in await self._read(envelope):
            if isinstance(found, Press):
                await self._click(found, envelope.envelope_id)
            elif isinstance(found, StopPress):
                await self._listener.accept(found.as_message(self._people))
                self._background.start(partial(self._status.after_stop_press, found.place))
            else:
                await self._message(found)

    async def _message(self, event: Event) -> None:
        post = inbound.post_in(event)
        if post.user and self._listener.admits(post.user):
            post = await with_file_details(post, self._api)
        elif post.bot_id:
            return
        if message := inbound.read(post, self._people, shared_outside=event.is_ext_shared_channel):
            if message.addressed and self._names_newcomers:
                message = replace(message, sender=await self._people.named(message.sender))
            if message.addressed:
                self._people.look_up([message.sender.id])
            await self._listener.accept(message)

    async def _read(self, envelope: SocketModeRequest) -> list[Event | Press | StopPress]:
        found: list[Event | Press | StopPress] = []
        try:
            await self._app.async_dispatch(
                AsyncBoltRequest(
                    mode="socket_mode", body=envelope.payload, context={"found": found}
                )
            )
        except (AttributeError, KeyError, TypeError):  # Slack would only send the same again
            _log.exception("skipped an event from Slack that could not be read")
        return found

    async def _click(self, press: Press, envelope_id: str) -> None:
        click = inbound.click(press, envelope_id, self._people)
        if click and (notice := await self._listener.click(click)):
            self._background.start(partial(self._tell, press, notice))

    async def _tell(self, press: Press, notice: str) -> None:
        message = {
            "channel": press.container.channel_id or press.channel.id,
            "thread_ts": press.container.thread_ts or press.message.thread_ts,
            "user": press.user.id,
            "text": escape(notice),
        }
        async with best_effort("answer a click on Slack"):
            await self._api.call("chat.postEphemeral", json=message)


def _new_app() -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        return AuthorizeResult(enterprise_id=None, team_id=None)

    app = AsyncApp(
        name=SDK_LOG.name,  # Bolt sets the level of the logger that has this name
        logger=SDK_LOG,
        client=AsyncWebClient(logger=SDK_LOG),  # never called: the tokens stay with `Api`
        authorize=authorize,  # this holds even if SLACK_CLIENT_ID turns on Bolt's OAuth mode
        process_before_response=True,
        request_verification_enabled=False,  # signatures are for HTTP
        ignoring_self_events_enabled=False,
    )

    @app.event(re.compile("^(message|app_mention)$"))
    async def message(body: dict[str, Any], context: AsyncBoltContext) -> None:
        context["found"].append(Event.model_validate(body))

    @app.event("agent_session_stopped")
    async def stop(event: dict[str, Any], context: AsyncBoltContext) -> None:
        context["found"].append(StopPress.model_validate(event))

    @app.block_action(_ANY)
    async def click(body: dict[str, Any], context: AsyncBoltContext, ack: AsyncAck) -> None:
        context["found"].append(Press.model_validate(body))
        await ack()  # tells Bolt alone

    @app.event(_ANY)
    async def other() -> None:
        """Or Bolt would warn of each."""

    return app
