"""Post, edit and upload on Discord. A task's thread is started by its first post."""

import json
import logging
from collections.abc import Awaitable, Callable, Mapping

from adapters.chats.discord.api import UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, Api, Rejected, with_file
from adapters.chats.discord.channels import Channels
from adapters.chats.discord.wire import Created
from adapters.chats.shared.recent import Recent
from adapters.chats.shared.wire import Wire, encodable, idempotency_key
from approvals_cards.discord import message
from imbridge.ports.chat import File, MessageRef, Part, Place

_log = logging.getLogger(__name__)

_NO_PREVIEWS = {"flags": 1 << 2}
_THREAD_IS_ARCHIVED, _MAY_NOT_REPLY, _THREAD_EXISTS = 50083, 160002, 160004

Fields = Mapping[str, object]
Send = Callable[[str, Fields], Awaitable[Created]]


class Outbound:
    """The bot's own messages and files."""

    def __init__(self, api: Api, channels: Channels) -> None:
        self._api = api
        self._channels = channels
        self._refused_threads = Recent[bool]()

    async def post(self, place: Place, part: Part, key: str, reply_to: str | None) -> MessageRef:
        async def send(path: str, fields: Fields) -> Created:
            return await self._api.call("POST", path, Created, {**_fields(part), **fields})

        return await self._deliver(place, key, reply_to, send)

    async def upload(self, place: Place, file: File, key: str) -> MessageRef:
        """Discord shows a picture in place by itself."""

        async def send(path: str, fields: Fields) -> Created:
            form = with_file({**message(""), **fields}, encodable(file.name), file.content)
            return await self._api.call("POST", path, Created, form)

        return await self._deliver(place, key, None, send)

    async def revise(self, ref: MessageRef, part: Part) -> None:
        home = self._channels.home_of(ref)
        try:
            await self._edit(home, ref, part)
        except Rejected as refusal:
            if refusal.code == _THREAD_IS_ARCHIVED:
                await self._api.call("PATCH", f"/channels/{home}", Wire, {"archived": False})
            elif refusal.code in (UNKNOWN_CHANNEL, UNKNOWN_MESSAGE) and home != ref.place.room:
                home = ref.place.room  # an earlier run could not start the thread
            else:
                raise
            await self._edit(home, ref, part)

    async def _edit(self, channel_id: str, ref: MessageRef, part: Part) -> None:
        path = f"/channels/{channel_id}/messages/{ref.id}"
        await self._api.call("PATCH", path, Wire, _fields(part))

    async def _deliver(
        self, place: Place, key: str, reply_to: str | None, send: Send
    ) -> MessageRef:
        async def to(channel_id: str, answers: str | None = None) -> MessageRef:
            fields: Fields = {"nonce": idempotency_key(place.room, key), "enforce_nonce": True}
            if answers:
                reference = {"message_id": answers, "fail_if_not_exists": False}
                fields = {**fields, "message_reference": reference}
            posted = await send(f"/channels/{channel_id}/messages", fields)
            self._channels.note_post(posted.id, channel_id)
            return MessageRef(place, posted.id)

        if (thread := place.thread) and thread not in self._refused_threads:
            if thread not in self._channels.unstarted_threads:
                try:
                    return await to(thread)
                except Rejected as refusal:
                    if refusal.code != UNKNOWN_CHANNEL:
                        raise
            if await self._start_thread(place.room, thread):
                return await to(thread)
        try:
            return await to(place.room, place.thread or reply_to)
        except Rejected as refusal:
            if refusal.code != _MAY_NOT_REPLY:
                raise
        return await to(place.room)

    async def _start_thread(self, room: str, message_id: str) -> bool:
        """It gets the id of its message. False if there can be none."""
        names = self._channels.unstarted_threads
        path = f"/channels/{room}/messages/{message_id}/threads"
        try:
            name = encodable(names.get(message_id) or "imbridge")
            await self._api.call("POST", path, Wire, {"name": name})
        except Rejected as refusal:
            if refusal.code != _THREAD_EXISTS:
                _log.warning("Answering in the channel, since no thread can start: %s", refusal)
                self._refused_threads[message_id] = True
                return False
        names.pop(message_id)
        self._channels.note_thread(room, message_id)
        return True


def _fields(part: Part) -> Fields:
    return {**json.loads(part.payload), **_NO_PREVIEWS}
