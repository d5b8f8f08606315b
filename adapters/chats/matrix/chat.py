"""The chat port, on Matrix."""

import json
import mimetypes
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote_plus
from uuid import uuid4

from adapters.chats.matrix.api import Api, Json
from adapters.chats.matrix.diagnose import diagnose
from adapters.chats.matrix.inbound import Reader
from adapters.chats.matrix.reactions import Reactions
from adapters.chats.matrix.render import render
from adapters.chats.matrix.rooms import Rooms
from adapters.chats.matrix.settings import MatrixSettings
from adapters.chats.matrix.syncing import Syncer
from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.shared.web import check_size
from approvals_cards import Card
from approvals_cards.matrix import BUTTONS, defused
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
    Quote,
    Refused,
)
from imbridge.ports.text import Document

_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class MatrixChat:
    """Matrix, as a `Chat`."""

    def __init__(self, settings: MatrixSettings) -> None:
        # No quotas: each server sets its own rate, and says how long to wait. Progress takes at
        # most half of Synapse's default, an event every five seconds.
        self.abilities = Abilities(
            progress_interval=10, upload_limit=50 * 2**20, private_notices=False, drops_repeats=True
        )
        self._settings = settings
        self._api = Api(settings.api_url, settings.access_token.get_secret_value().strip())
        self._background = BackgroundCalls()
        self._rooms = Rooms(self._api)
        self._reactions = Reactions(self._api, self._background)

    async def open(self) -> str:
        await self._api.open()
        async with best_effort("ask for Matrix's upload limit"):
            if limit := await self._api.upload_limit():
                self.abilities = replace(self.abilities, upload_limit=limit)
        return self._api.user_id

    async def close(self) -> None:
        await self._background.close()
        await self._api.close()

    async def listen(self, listener: Listener) -> None:
        await Syncer(
            self._api, self._rooms, self._background, listener, self._settings.language
        ).run()

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        return render(body)

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        content = json.loads(part.payload)
        ref = await self._send(place, content | _relation(place, reply_to), key)
        if content.get(BUTTONS):
            await self._reactions.show(ref, list(content[BUTTONS]))
        return ref

    async def posted_at(self, ref: MessageRef) -> float | None:
        event = await self._api.event(ref.place.room, ref.id)
        return event.origin_server_ts / 1000 if event else None

    def link_to(self, ref: MessageRef) -> str:
        room, event, server = map(
            quote_plus, (ref.place.room, ref.id, self._api.user_id.partition(":")[2])
        )
        return f"https://matrix.to/#/{room}/{event}?via={server}"

    async def revise(self, ref: MessageRef, part: Part) -> None:
        content = json.loads(part.payload)
        edit = {
            "msgtype": content["msgtype"],
            "body": f"* {content['body']}",  # for clients that show no edits
            "m.mentions": {},
            "m.new_content": content,
            "m.relates_to": {"rel_type": "m.replace", "event_id": ref.id},
        }
        await self._send(ref.place, edit, uuid4().hex)
        if BUTTONS in content:
            await self._reactions.show(ref, list(content[BUTTONS]))

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        check_size(len(file.content), self.abilities.upload_limit)
        await self._check_unencrypted(place)
        media_type = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        content = {
            "msgtype": "m.image" if media_type in _PICTURES else "m.file",
            "body": defused(file.name),
            "url": await self._api.upload(file.content, media_type),
            "info": {"mimetype": media_type, "size": len(file.content)},
            "m.mentions": {},
        }
        return await self._send(place, content | _relation(place, None), key)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        check_size(attachment.size, limit)
        return await self._api.download(attachment.handle, limit)

    async def mark_seen(self, ref: MessageRef) -> None:
        # Unlike a reaction, a read receipt takes nothing from the rate that cards and answers need.
        async with best_effort("send a read receipt on Matrix"):
            await self._api.mark_read(ref.place.room, ref.id, ref.place.thread)

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        return await self.read_thread(place, limit, None, before)

    async def read_thread(
        self, place: Place, limit: int, after: str | None, before: str | None
    ) -> Sequence[Quote]:
        if not place.thread:
            return ()
        reader = Reader(self._api, await self._rooms.get(place.room))
        return await reader.history(place.thread, limit, after, before)

    async def direct_place(self, user_id: str) -> Place:
        return Place(await self._rooms.direct_with(user_id), direct=True)

    async def diagnose(self) -> Sequence[Finding]:
        return list(diagnose(self._settings, self._api.user_id, await self._rooms.joined()))

    async def _send(self, place: Place, content: Json, key: str) -> MessageRef:
        await self._check_unencrypted(place)
        return MessageRef(place, await self._api.send(place.room, "m.room.message", content, key))

    async def _check_unencrypted(self, place: Place) -> None:
        """People there count on encryption, and whatever the bot sent would be in the clear."""
        if (await self._rooms.get(place.room)).encrypted:
            raise Refused("the Matrix room is encrypted, and the bot cannot work there")


def _relation(place: Place, reply_to: str | None) -> Json:
    if not (answered := reply_to or place.thread):
        return {}
    relation: Json = {"m.in_reply_to": {"event_id": answered}}
    if place.thread:
        relation |= {"rel_type": "m.thread", "event_id": place.thread}
        relation["is_falling_back"] = not reply_to
    return {"m.relates_to": relation}
