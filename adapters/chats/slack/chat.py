"""The chat port, on Slack."""

import json
from collections.abc import Sequence
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.shared.web import check_size
from adapters.chats.slack import socket_mode
from adapters.chats.slack.api import Api, SlackRefusal
from adapters.chats.slack.diagnose import diagnose
from adapters.chats.slack.events import Events
from adapters.chats.slack.people import UserDirectory
from adapters.chats.slack.render import render
from adapters.chats.slack.settings import SlackSettings
from adapters.chats.slack.threads import ThreadReader
from adapters.chats.slack.wire import Identity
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
)
from imbridge.ports.text import Document

_MARKUP_REJECTED = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long")
_LITERAL = {"mrkdwn": False, "parse": "none", "link_names": False}
_NO_PREVIEW = {"unfurl_links": False, "unfurl_media": False}


class SlackChat:
    """Slack, as a `Chat`."""

    abilities = Abilities(
        progress_interval=3,
        upload_limit=1_000_000_000,
        private_notices=True,
        group_quotas=(Quota(20, 20),),
        direct_quotas=(Quota(20, 20),),
    )
    _people: UserDirectory  # once open

    def __init__(self, settings: SlackSettings) -> None:
        self._team = (*settings.approvers, *settings.senders)
        self._api = Api(settings)
        self._background = BackgroundCalls()

    async def open(self) -> str:
        self._api.open()
        bot = Identity.model_validate((await self._api.call("auth.test")).data)
        await socket_mode.new_address(self._api)  # the only test of the other token
        self._people = UserDirectory(bot, self._api, self._background)
        return f"@{bot.user or bot.user_id}"

    async def close(self) -> None:
        await self._background.close()
        await self._api.close()

    async def listen(self, listener: Listener) -> None:
        self._people.look_up(self._team)
        events = Events(listener, self._people, self._api, self._background)
        await socket_mode.run(self._api, events.handle, listener.alive)

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        return render(body)

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        where = {"channel": place.room, "thread_ts": place.thread, **_NO_PREVIEW}
        return MessageRef(place, (await self._deliver("chat.postMessage", where, part))["ts"])

    async def posted_at(self, ref: MessageRef) -> float:
        return float(ref.id)

    def link_to(self, ref: MessageRef) -> str:
        room, thread = ref.place.room, ref.place.thread
        link = f"{self._people.bot.url.rstrip('/')}/archives/{room}/p{ref.id.replace('.', '')}"
        return link if thread in (None, ref.id) else f"{link}?thread_ts={thread}&cid={room}"

    async def revise(self, ref: MessageRef, part: Part) -> None:
        await self._deliver("chat.update", {"channel": ref.place.room, "ts": ref.id}, part)

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        """The reference holds the file's id: Slack makes the message later."""
        check_size(len(file.content), self.abilities.upload_limit)
        slot = await self._api.call(
            "files.getUploadURLExternal", filename=file.name, length=len(file.content)
        )
        await self._api.send_file(slot["upload_url"], file.content)
        await self._api.call(
            "files.completeUploadExternal",
            files=json.dumps([{"id": slot["file_id"], "title": file.name}]),
            channel_id=place.room,
            thread_ts=place.thread,
        )
        return MessageRef(place, slot["file_id"])

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        check_size(attachment.size, limit)
        return await self._api.fetch(attachment, limit)

    async def mark_seen(self, ref: MessageRef) -> None:
        async with best_effort("react on Slack"):
            await self._api.call(
                "reactions.add", channel=ref.place.room, timestamp=ref.id, name="eyes"
            )

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        async with best_effort("read a thread on Slack"):
            return await self.read_thread(place, limit, None, before)
        return ()

    async def read_thread(
        self, place: Place, limit: int, after: str | None, before: str | None
    ) -> Sequence[Quote]:
        return await ThreadReader(self._api, self._people, place).read(limit, after, before)

    async def direct_place(self, user_id: str) -> Place:
        answer = await self._api.call("conversations.open", users=user_id)
        return Place(answer["channel"]["id"], direct=True)

    async def diagnose(self) -> Sequence[Finding]:
        return await diagnose(self._api)

    async def _deliver(self, method: str, where: dict[str, Any], part: Part) -> AsyncSlackResponse:
        """Send the blocks or, if Slack rejects them, once more the text alone."""
        message = {**where, **_LITERAL, **json.loads(part.payload)}
        try:
            return await self._api.call(method, json=message)
        except SlackRefusal as refusal:
            if refusal.code not in _MARKUP_REJECTED:
                raise
        # An edit keeps the old blocks, and so the buttons, unless it is given an empty list.
        return await self._api.call(method, json={**message, "blocks": []})
