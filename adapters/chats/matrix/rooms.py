"""What the bot knows of its rooms: who is in them, and whether they are direct or encrypted."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from adapters.chats.matrix.api import Api
from adapters.chats.matrix.keystore import Keystore, KeystoreError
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

    def __init__(self, api: Api, store: Keystore) -> None:
        self._api = api
        self._store = store
        self._encrypted: set[str] = set()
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

    async def direct_with(self, user_id: str, encrypted: Sequence[bool]) -> str:
        """The id of a room for just that person and the bot, made if there is none.

        `encrypted` has the kinds of room that will do, the best first.
        """
        async with self._creating:
            theirs = [r for r in await self.joined() if r.direct and user_id in r.members]
            if usable := [r for kind in encrypted for r in theirs if r.encrypted == kind]:
                return usable[0].id
            room_id = await self._api.create_direct_room(user_id, encrypted=encrypted[0])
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
        return Room(
            room_id, name or alias or "", members, self._stays_encrypted(room_id, encrypted)
        )

    def _stays_encrypted(self, room_id: str, now: bool) -> bool:
        """Matrix cannot switch it off, so a server that says otherwise is lying."""
        if self._store.get("encrypted", room_id):
            return True
        if now:
            self._encrypted.add(room_id)
        if room_id in self._encrypted:
            with suppress(KeystoreError):  # a full disk must not hold up the other rooms
                self._store.put(("encrypted", room_id), True)
        return room_id in self._encrypted
