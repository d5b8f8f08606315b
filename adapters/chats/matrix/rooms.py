"""What the bot knows of its rooms: who is in them, and whether they are direct or encrypted."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from adapters.chats.matrix.api import Api
from imbridge.ports.chat import Person

STATE_TYPES = ("m.room.member", "m.room.name", "m.room.canonical_alias", "m.room.encryption")


@dataclass(frozen=True, slots=True)
class Room:
    """One room that the bot has joined."""

    id: str
    name: str
    members: Mapping[str, str]  # the display name of each who has joined or is invited
    encrypted: bool

    @property
    def direct(self) -> bool:
        """Matrix's own mark is each user's private note, and stays when more people join."""
        return len(self.members) == 2 and not self.name

    def person(self, user_id: str) -> Person:
        return Person(user_id, self.members.get(user_id, ""))


class Rooms:
    """The cache of the bot's rooms."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: dict[str, Room] = {}
        self._changes = 0
        self._creating = asyncio.Lock()

    async def get(self, room_id: str) -> Room:
        if known := self._known.get(room_id):
            return known
        changes = self._changes
        room = await self._fetch(room_id)
        if changes == self._changes:  # or the answer may be out of date already
            self._known[room_id] = room
        return room

    def changed(self, room_id: str) -> None:
        self._changes += 1
        self._known.pop(room_id, None)

    async def joined(self) -> list[Room]:
        return [await self.get(room_id) for room_id in await self._api.joined_rooms()]

    async def direct_with(self, user_id: str) -> str:
        """The id of a room for just that person and the bot, made if there is none."""
        async with self._creating:
            for room in await self.joined():
                if room.direct and user_id in room.members and not room.encrypted:
                    return room.id
            room_id = await self._api.create_direct_room(user_id)
            self.changed(room_id)  # a sync may have shown it half made
            return room_id

    async def _fetch(self, room_id: str) -> Room:
        name = alias = None
        members = {}
        encrypted = False
        for event in await self._api.state(room_id):
            content = event.content
            match event.type, event.state_key:
                case "m.room.member", str(user_id) if content.membership in ("join", "invite"):
                    members[user_id] = content.displayname or ""
                case "m.room.name", "":
                    name = content.name
                case "m.room.canonical_alias", "":
                    alias = content.alias
                case "m.room.encryption", "":
                    encrypted = True
        return Room(room_id, name or alias or "", members, encrypted)
