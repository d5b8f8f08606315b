"""Hand Discord's messages and clicks to the core."""

import asyncio
import logging
from functools import partial

from pydantic import ValidationError

from adapters.chats.discord.api import Api
from adapters.chats.discord.inbound import Reader
from adapters.chats.discord.session import Position
from adapters.chats.discord.wire import Interaction, Post, Posts
from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.shared.wire import Wire, encodable
from approvals_cards.discord import escape, message
from imbridge.ports.chat import BadCredentials, Click, Listener, Person, Refused

_log = logging.getLogger(__name__)

_ANSWER, _ACKNOWLEDGE = 4, 6
_PRIVATE_WITHOUT_PREVIEW = 1 << 6 | 1 << 2
_LONGEST_NOTICE = 900  # characters, which escaping may double
_PAGE = 100
_MOST_PAGES = 3


class Events:
    """Takes what the gateway delivers."""

    def __init__(
        self,
        api: Api,
        reader: Reader,
        listener: Listener,
        position: Position,
        background: BackgroundCalls,
    ) -> None:
        self.reader = reader
        self._api = api
        self._listener = listener
        self._position = position
        self._background = background

    async def message(self, data: object, *, is_update: bool) -> None:
        try:
            post = Post.model_validate(data)
        except ValidationError:
            if not is_update:  # which may have only the fields that changed
                _log.warning("Discord sent a message that could not be read")
            return
        if post.edited_timestamp or not is_update:  # a link's preview is an update too
            await self._accept(post)

    async def click(self, data: object) -> None:
        try:
            press = Interaction.model_validate(data)
        except ValidationError:  # such as a slash command
            return
        if user := press.member_user or press.user:
            click = Click(press.id, Person(user.id, user.name), press.custom_id, press.message.id)
            self._background.start(partial(self._answer, press, await self._listener.click(click)))

    async def catch_up(self) -> None:
        """A new session replays nothing, so the channels that were last in use are read."""
        position = self._position
        if after := position.missed_after:
            reading = (self._posts_after(channel, after) for channel in position.channels)
            missed: list[Post] = []
            for result in await asyncio.gather(*reading, return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result
                missed += result
            for post in sorted(missed, key=lambda post: int(post.id)):
                await self._accept(post)
            position.missed_after = None

    async def _posts_after(self, channel_id: str, after: str) -> list[Post]:
        posts: list[Post] = []
        for _ in range(_MOST_PAGES):
            path = f"/channels/{channel_id}/messages?after={after}&limit={_PAGE}"
            try:
                page = (await self._api.call("GET", path, Posts)).root
            except Refused as refusal:  # the channel is gone, or a thread was never started
                _skip(refusal, "a channel")
                break
            posts += page
            if len(page) < _PAGE:
                break
            after = max((post.id for post in page), key=int)
        return posts

    async def _accept(self, post: Post) -> None:
        is_admitted = self._listener.admits(post.author.id)
        try:
            message = await self.reader.message(post, is_admitted=is_admitted)
        except Refused as refusal:
            _skip(refusal, "a message")
            return
        if message:
            await self._listener.accept(message)
            if message.addressed and is_admitted:
                place = message.ref.place
                for channel_id in filter(None, (place.thread, place.room)):
                    self._position.note_channel(channel_id)
        self._position.note_message(post.id)

    async def _answer(self, press: Interaction, notice: str | None) -> None:
        """Without this within three seconds, the person is told that the click failed."""
        answer: dict[str, object] = {"type": _ACKNOWLEDGE}
        if notice:
            text = escape(encodable(notice[:_LONGEST_NOTICE]))
            answer = {"type": _ANSWER, "data": {**message(text), "flags": _PRIVATE_WITHOUT_PREVIEW}}
        async with best_effort("answer a click on Discord"):
            path = f"/interactions/{press.id}/{press.token}/callback"
            await self._api.call("POST", path, Wire, answer)


def _skip(refusal: Refused, what: str) -> None:
    """Trying again would fail again, and hold up all that follows."""
    if isinstance(refusal, BadCredentials):
        raise refusal
    _log.info("passed over %s on Discord: %s", what, refusal)
