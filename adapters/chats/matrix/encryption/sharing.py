"""Megolm, outbound: the bot's key for each room, and the devices that are given it."""

import asyncio
import json
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from vodozemac import GroupSession

from adapters.chats.matrix.api import Api, Json
from adapters.chats.matrix.encryption.devices import Device, Devices
from adapters.chats.matrix.encryption.olm import Olm
from adapters.chats.matrix.encryption.own_device import OwnDevice
from adapters.chats.matrix.encryption.room_keys import RoomKeys
from adapters.chats.matrix.encryption.signing import MEGOLM
from adapters.chats.matrix.rooms import Room
from adapters.chats.shared.background import best_effort

_MOST_MESSAGES = 100
_LONGEST_SECONDS = 24 * 3600
_DEVICES_AT_ONCE = 50  # their encryption holds up the event loop


@dataclass(slots=True)
class _Outbound:
    session: GroupSession = field(default_factory=GroupSession)
    made_at: float = field(default_factory=time.monotonic)
    offered_to: set[Device] = field(default_factory=set)  # even if no receipt came
    given_to: set[Device] = field(default_factory=set)
    withheld_from: set[Device] = field(default_factory=set)

    def is_spent(self, readers: set[Device]) -> bool:
        return (
            not self.offered_to <= readers
            or self.session.message_index >= _MOST_MESSAGES
            or time.monotonic() - self.made_at > _LONGEST_SECONDS
        )


class Sharing:
    """Keys are made anew at each start, so no crash or restored backup uses one twice."""

    def __init__(
        self, api: Api, own: OwnDevice, devices: Devices, olm: Olm, room_keys: RoomKeys
    ) -> None:
        self._api = api
        self._own = own
        self._devices = devices
        self._olm = olm
        self._room_keys = room_keys
        self._outbound: dict[str, _Outbound] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def encrypt(self, room: Room, readers: Collection[str], content: Json) -> Json:
        """A message, for the trusted devices of those members who are `readers`."""
        async with self._locks[room.id]:
            people = await self._devices.of(room.members.keys() - {self._api.user_id})
            devices = {device for person in people.values() for device in person.devices}
            trusted = {d for d in devices if d.trusted and d.user_id in readers}
            outbound = self._current(room.id, trusted)
            await self._give(room.id, outbound, [*trusted - outbound.given_to])
            await self._withhold(room.id, outbound, devices - trusted - outbound.withheld_from)
            payload = {"type": "m.room.message", "content": content, "room_id": room.id}
            message = outbound.session.encrypt(json.dumps(payload, ensure_ascii=False).encode())
        encrypted = self._about(outbound) | {"ciphertext": message.to_base64()}
        if relation := content.get("m.relates_to"):  # the server needs it to list a thread
            encrypted["m.relates_to"] = relation
        return encrypted | {"device_id": self._own.id}

    def _current(self, room: str, readers: set[Device]) -> _Outbound:
        outbound = self._outbound.get(room)
        if outbound is None or outbound.is_spent(readers):
            outbound, bot = _Outbound(), self._api.user_id
            own = self._own.ed25519, self._own.curve25519
            self._room_keys.add(bot, _room_key(room, outbound), own, bot)
            self._outbound[room] = outbound
        return outbound

    async def _give(self, room: str, outbound: _Outbound, devices: list[Device]) -> None:
        outbound.offered_to.update(devices)
        for start in range(0, len(devices), _DEVICES_AT_ONCE):
            some = devices[start : start + _DEVICES_AT_ONCE]
            reached = await self._olm.send(some, "m.room_key", _room_key(room, outbound))
            outbound.given_to.update(reached)

    async def _withhold(self, room: str, outbound: _Outbound, devices: set[Device]) -> None:
        """So that their clients can say why they cannot read the bot."""
        messages: dict[str, Json] = {}
        for device in devices:
            code = "m.unauthorised" if device.trusted else "m.unverified"
            why = self._about(outbound) | {"room_id": room, "code": code}
            messages.setdefault(device.user_id, {})[device.id] = why
        if messages:
            outbound.withheld_from |= devices
            async with best_effort("tell devices that they get no keys"):
                await self._api.send_to_devices("m.room_key.withheld", messages)

    def _about(self, outbound: _Outbound) -> Json:
        return {
            "algorithm": MEGOLM,
            "sender_key": self._own.curve25519,
            "session_id": outbound.session.session_id,
        }


def _room_key(room: str, outbound: _Outbound) -> Json:
    """It decrypts the next message and later ones, and no earlier one."""
    return {
        "algorithm": MEGOLM,
        "room_id": room,
        "session_id": outbound.session.session_id,
        "session_key": outbound.session.session_key.to_base64(),
    }
