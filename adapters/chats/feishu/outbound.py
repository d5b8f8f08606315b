"""Post and upload on Feishu. A task's thread is started by its first post."""

from collections.abc import Mapping
from contextlib import suppress

import aiohttp

from adapters.chats.feishu.api import Api, Rejected
from adapters.chats.feishu.sent import Sent
from adapters.chats.feishu.wire import Post
from adapters.chats.shared.pictures import picture_type
from adapters.chats.shared.wire import Wire, compact_json, encodable, idempotency_key
from imbridge.ports.chat import File, MessageRef, Part, Place

_LARGEST_PICTURE = 10_000_000
_NO_THREADS_HERE = (230071, 230072)
_NOTHING_TO_REPLY_TO = (230011, 230019, 230050, 230054, 230110, 230111)  # gone, hidden and such


class _Picture(Wire):
    image_key: str


class _File(Wire):
    file_key: str


class Outbound:
    """The bot's own messages and files."""

    def __init__(self, api: Api, sent: Sent) -> None:
        self._api = api
        self._sent = sent

    async def post(self, place: Place, part: Part, key: str, reply_to: str | None) -> MessageRef:
        return await self._send(place, "interactive", part.payload, key, reply_to)

    async def upload(self, place: Place, file: File, key: str) -> MessageRef:
        picture = await self._stored_picture(file)
        stored = picture or await self._stored_file(file)
        content = compact_json(stored.model_dump())
        return await self._send(place, "image" if picture else "file", content, key, None)

    async def _stored_picture(self, file: File) -> _Picture | None:
        if picture_type(file) and len(file.content) <= _LARGEST_PICTURE:
            with suppress(Rejected):  # as for one with too many pixels
                fields = {"image_type": "message"}
                return await self._api.call(
                    "POST", "/im/v1/images", _Picture, lambda: _form(fields, "image", file)
                )
        return None

    async def _stored_file(self, file: File) -> _File:
        fields = {"file_type": "stream", "file_name": encodable(file.name)}
        return await self._api.call(
            "POST", "/im/v1/files", _File, lambda: _form(fields, "file", file)
        )

    async def _send(
        self, place: Place, kind: str, content: str, key: str, reply_to: str | None
    ) -> MessageRef:
        fields = {"msg_type": kind, "content": content, "uuid": idempotency_key(place.room, key)}
        posted = None
        if parent := place.thread or reply_to:
            posted = await self._reply(parent, fields, in_thread=place.thread is not None)
        if posted is None:
            recipient = "open_id" if place.room.startswith("ou_") else "chat_id"
            path = f"/im/v1/messages?receive_id_type={recipient}"
            posted = await self._api.call("POST", path, Post, fields | {"receive_id": place.room})
        self._sent.times[posted.message_id] = posted.create_time / 1000
        if posted.thread_id:
            self._sent.note_thread(posted.thread_id, place.thread or posted.message_id)
        return MessageRef(place, posted.message_id)

    async def _reply(
        self, parent: str, fields: Mapping[str, object], *, in_thread: bool
    ) -> Post | None:
        path, body = f"/im/v1/messages/{parent}/reply", {**fields, "reply_in_thread": in_thread}
        try:
            return await self._api.call("POST", path, Post, body)
        except Rejected as refusal:
            if in_thread and refusal.code in _NO_THREADS_HERE:
                return await self._reply(parent, fields, in_thread=False)
            if refusal.code not in _NOTHING_TO_REPLY_TO:
                raise
        return None


def _form(fields: Mapping[str, str], name: str, file: File) -> aiohttp.FormData:
    form = aiohttp.FormData(fields)
    form.add_field(name, file.content, filename="file")  # a name here would be percent-encoded
    return form
