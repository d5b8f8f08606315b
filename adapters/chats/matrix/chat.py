"""The chat port, on Matrix."""

import mimetypes
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote_plus
from uuid import uuid4

from adapters.chats.matrix import files
from adapters.chats.matrix.api import Api, Json
from adapters.chats.matrix.diagnose import diagnose
from adapters.chats.matrix.inbound import Reader
from adapters.chats.matrix.keystore import Keystore
from adapters.chats.matrix.protection import Protection
from adapters.chats.matrix.reactions import Reactions
from adapters.chats.matrix.render import content_of, render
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
)
from imbridge.ports.text import Document

_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LONGEST_FALLBACK = 1000  # characters; encryption adds a third to an event's size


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
        self._store = Keystore()
        self._rooms = Rooms(self._api, self._store)
        self._protection = Protection(self._api, self._store, settings)
        self._reactions = Reactions(self._api, self._background)

    def use_folder(self, folder: Path) -> None:
        self._store.folder = folder

    async def open(self) -> str:
        await self._api.open()
        async with best_effort("ask for Matrix's upload limit"):
            if limit := await self._api.upload_limit():
                self.abilities = replace(self.abilities, upload_limit=limit)
        return self._api.user_id

    async def close(self) -> None:
        await self._background.close()
        await self._api.close()
        self._store.close()

    async def listen(self, listener: Listener) -> None:
        language = self._settings.language
        self._reactions.resume(listener)
        await Syncer(
            self._api, self._rooms, self._protection, self._background, listener, language
        ).run()

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        return render(body)

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        room = await self._rooms.get(place.room)
        content = content_of(part, encrypted=room.encrypted)
        sent = await self._protection.send(room, content | _relation(place, reply_to), key)
        ref = MessageRef(place, sent)
        if content.get(BUTTONS) and not room.encrypted:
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
        room = await self._rooms.get(ref.place.room)
        content = content_of(part, encrypted=room.encrypted)
        fallback = content["body"][: _LONGEST_FALLBACK if room.encrypted else None]
        edit = {
            "msgtype": content["msgtype"],
            "body": f"* {fallback}",  # for clients that show no edits
            "m.mentions": {},
            "m.new_content": content,
            "m.relates_to": {"rel_type": "m.replace", "event_id": ref.id},
        }
        await self._protection.send(room, edit, uuid4().hex)
        if BUTTONS in content:
            await self._reactions.show(ref, [] if room.encrypted else list(content[BUTTONS]))

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        check_size(len(file.content), self.abilities.upload_limit)
        room = await self._rooms.get(place.room)
        media_type = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        content: Json = {
            "msgtype": "m.image" if media_type in _PICTURES else "m.file",
            "body": defused(file.name),
            "info": {"mimetype": media_type, "size": len(file.content)},
            "m.mentions": {},
        }
        if self._protection.check(room):
            content["file"] = await files.upload(self._api, file.content)
        else:
            content["url"] = await self._api.upload(file.content, media_type)
        sent = await self._protection.send(room, content | _relation(place, None), key)
        return MessageRef(place, sent)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        check_size(attachment.size, limit)
        if handle := files.Handle.parse(attachment.handle):
            event = await self._protection.fetch(
                await self._rooms.get(handle.room), handle.event_id
            )
            return await files.download(self._api, handle, event, limit)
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
        reader = Reader(self._api, self._protection, await self._rooms.get(place.room))
        return await reader.history(place.thread, limit, after, before)

    async def direct_place(self, user_id: str) -> Place:
        # An approver without a trusted device could not read a card in an encrypted room.
        kinds = [False, True] if self._protection.machine else [False]
        encrypted = [True] if self._settings.encryption == "required" else kinds
        return Place(await self._rooms.direct_with(user_id, encrypted), direct=True)

    async def diagnose(self) -> Sequence[Finding]:
        rooms = await self._rooms.joined()
        return await diagnose(self._settings, self._api, self._protection, rooms)


def _relation(place: Place, reply_to: str | None) -> Json:
    if not (answered := reply_to or place.thread):
        return {}
    relation: Json = {"m.in_reply_to": {"event_id": answered}}
    if place.thread:
        relation |= {"rel_type": "m.thread", "event_id": place.thread}
        relation["is_falling_back"] = not reply_to
    return {"m.relates_to": relation}
