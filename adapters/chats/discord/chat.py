"""The chat port, on Discord."""

import asyncio
from collections.abc import Sequence

from adapters.chats.discord.api import Api
from adapters.chats.discord.channels import Channels
from adapters.chats.discord.diagnose import diagnose
from adapters.chats.discord.events import Events
from adapters.chats.discord.gateway import Gateway
from adapters.chats.discord.inbound import Reader
from adapters.chats.discord.outbound import Outbound
from adapters.chats.discord.render import render
from adapters.chats.discord.session import Position
from adapters.chats.discord.settings import DiscordSettings
from adapters.chats.discord.threads import read_thread
from adapters.chats.discord.wire import Application, Created, Post, User, created_at
from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.shared.web import check_size
from adapters.chats.shared.wire import Wire
from approvals_cards import Card
from imbridge.ports.chat import (
    Abilities,
    Attachment,
    Draft,
    File,
    Finding,
    Listener,
    MessageRef,
    Part,
    Place,
    Quota,
    Quote,
    Refused,
    RetryAfter,
)
from imbridge.ports.text import Document


class DiscordChat:
    """Discord, as a `Chat`."""

    abilities = Abilities(
        progress_interval=3,
        upload_limit=10 * 2**20,
        private_notices=True,
        threads=True,
        drops_repeats=True,
        group_quotas=(Quota(5, 5),),
        direct_quotas=(Quota(5, 5),),
        total_quotas=(Quota(15, 1),),  # of 50: a request also takes a reaction and a thread
    )
    _reader: Reader  # once open

    def __init__(self, settings: DiscordSettings) -> None:
        self._api = Api(settings)
        self._channels = Channels(self._api)
        self._gateway = Gateway(self._api)
        self._outbound = Outbound(self._api, self._channels)
        self._background = BackgroundCalls()
        self._position: Position | None = None

    async def open(self) -> str:
        bot = await self._api.call("GET", "/users/@me", User)
        application = await self._api.call("GET", "/applications/@me", Application)
        self._reader = Reader(bot, self._channels, has_content=application.reads_content)
        return f"@{bot.username}"

    async def close(self) -> None:
        await self._background.close()
        await self._api.close()

    async def listen(self, listener: Listener) -> None:
        position = self._position = self._position or Position.recall(listener, self._reader.bot.id)
        events = Events(self._api, self._reader, listener, position, self._background)
        await self._gateway.run(listener, position, events)

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        return render(body)

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        return await self._outbound.post(place, part, key, reply_to)

    async def posted_at(self, ref: MessageRef) -> float:
        return created_at(ref.id)

    def link_to(self, ref: MessageRef) -> str | None:
        return self._channels.link_to(ref)

    async def revise(self, ref: MessageRef, part: Part) -> None:
        await self._outbound.revise(ref, part)

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        check_size(len(file.content), self.abilities.upload_limit)
        return await self._outbound.upload(place, file, key)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        """A file's address expires, so its message is asked for a fresh one."""
        check_size(attachment.size, limit)
        channel_id, message_id, file_id = attachment.handle.split("/")
        post = await self._api.call("GET", f"/channels/{channel_id}/messages/{message_id}", Post)
        for body in (post, *(forward.message for forward in post.message_snapshots)):
            if file := next((each for each in body.attachments if each.id == file_id), None):
                return await self._api.fetch("Discord's file store", file.url, limit)
        raise Refused("the file was removed from its message")

    async def mark_seen(self, ref: MessageRef) -> None:
        path = f"/channels/{self._channels.home_of(ref)}/messages/{ref.id}/reactions/👀/@me"
        async with best_effort("react on Discord"):
            while True:
                try:
                    await self._api.call("PUT", path, Wire)
                    return
                except RetryAfter as throttled:  # a channel takes only a few each second
                    await asyncio.sleep(throttled.seconds)

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        async with best_effort("read a thread on Discord"):
            return await self.read_thread(place, limit, None, before)
        return ()

    async def read_thread(
        self, place: Place, limit: int, after: str | None, before: str | None
    ) -> Sequence[Quote]:
        return await read_thread(self._api, self._reader, place, limit, after, before)

    async def direct_place(self, user_id: str) -> Place:
        recipient = {"recipient_id": user_id}
        channel = await self._api.call("POST", "/users/@me/channels", Created, recipient)
        return Place(channel.id, direct=True)

    async def diagnose(self) -> Sequence[Finding]:
        return await diagnose(self._api)
