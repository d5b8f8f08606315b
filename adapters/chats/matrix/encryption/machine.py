"""The parts of encryption put together, for one run of the bot's device."""

import logging
import time
from collections.abc import Callable

from adapters.chats.matrix import notices
from adapters.chats.matrix.api import Api, Json
from adapters.chats.matrix.encryption.devices import Devices
from adapters.chats.matrix.encryption.olm import BrokenSession, Olm
from adapters.chats.matrix.encryption.own_device import OwnDevice
from adapters.chats.matrix.encryption.room_keys import Replayed, RoomKeys
from adapters.chats.matrix.encryption.sharing import Sharing
from adapters.chats.matrix.files import with_handles
from adapters.chats.matrix.keystore import Keystore, KeystoreError
from adapters.chats.matrix.rooms import Room
from adapters.chats.matrix.settings import MatrixSettings
from adapters.chats.matrix.wire import Event, Relation, Sync, ToDevice
from adapters.chats.shared.background import best_effort
from imbridge.ports.phrase import Phrase

_log = logging.getLogger(__name__)
_REPAIR_SECONDS = 3600  # at most one new session with a device in this time, as the standard asks


class Machine:
    """Takes keys in, decrypts and judges events, and encrypts the bot's."""

    def __init__(self, api: Api, store: Keystore, settings: MatrixSettings) -> None:
        self._api = api
        self._store = store
        self._only_for_listed = settings.encryption == "required"
        self._repaired: dict[str, float] = {}
        self.own = OwnDevice(api, store)
        self.devices = Devices(api, store, settings.accepted)
        self.room_keys = RoomKeys(store)
        self._olm = Olm(api, store, self.own)
        self._sharing = Sharing(api, self.own, self.devices, self._olm, self.room_keys)
        self.has_role: Callable[[str], bool] = lambda _: False

    async def take(self, sync: Sync) -> None:
        """Before the next sync, at which the server deletes what this one brought."""
        self.devices.changed([*(sync.devices_changed or ()), *(sync.devices_left or ())])
        broken = {each for event in sync.to_device if (each := self._receive(event))}
        for user, curve25519 in broken:
            async with best_effort("repair an encrypted session"):
                await self._repair(user, curve25519)
        async with best_effort("publish one-time keys"):
            await self.own.replenish(sync.one_time_keys or 0)

    async def encrypt(self, room: Room, content: Json) -> Json:
        # The list of members is only the server's word.
        readers = {m for m in room.members if not self._only_for_listed or self.has_role(m)}
        return await self._sharing.encrypt(room, readers, content)

    async def decrypt(self, room: str, event: Event) -> Event:
        """Its relation is the one inside the ciphertext: the server can rewrite the other."""
        try:
            decrypted = self.room_keys.decrypt(room, event)
        except Replayed:
            return event.doubted(notices.REPLAYED)
        except (ValueError, KeystoreError) as error:
            _log.info("could not decrypt %r: %s", event.event_id, error)
            return event.doubted(notices.UNDECRYPTABLE)
        content = with_handles(decrypted.content, room, event.event_id)
        if content.new_content and not content.relation:  # an edit stays one, whatever is outside
            edited = Relation(rel_type="m.replace", event_id=event.relation.event_id)
            content = content.model_copy(update={"relation": edited})
        event = event.model_copy(update={"type": decrypted.type, "content": content})
        doubt = await self._doubt(event.sender, decrypted.device)
        return event.doubted(doubt) if doubt else event

    async def _doubt(self, user: str, keys: tuple[str, str]) -> Phrase | None:
        if user == self._api.user_id:
            is_own = keys == (self.own.ed25519, self.own.curve25519)
            return None if is_own else notices.UNKNOWN_DEVICE
        for _ in range(2):  # they may have verified the device a moment ago
            person = (await self.devices.of([user]))[user]
            if any(d.trusted and (d.ed25519, d.curve25519) == keys for d in person.devices):
                return None
            self.devices.changed([user])
        changed = person.master_key and not person.master_accepted
        return notices.CHANGED_IDENTITY if changed else notices.UNKNOWN_DEVICE

    def _receive(self, event: ToDevice) -> tuple[str, str] | None:
        """Returns the person and the device's key, if the session with it is broken.

        Forwarded keys prove no sender and are not taken. Requests for keys get no answer.
        """
        if event.type != "m.room.encrypted" or event.sender == self._api.user_id:
            return None
        # Anyone can send keys, so strangers share one quota.
        quota = event.sender if self.has_role(event.sender) else ""
        try:
            with self._store.transaction():
                message = self._olm.decrypt(event, quota)
                if message.type == "m.room_key":
                    device = message.ed25519, message.curve25519
                    self.room_keys.add(event.sender, message.content, device, quota)
        except (ValueError, KeystoreError) as error:
            level = logging.WARNING if quota else logging.DEBUG
            _log.log(level, "dropped a key from %r: %s", event.sender, error)
            if isinstance(error, BrokenSession) and quota:
                return event.sender, error.curve25519
        return None

    async def _repair(self, user: str, curve25519: str) -> None:
        """A new session makes the client send its room keys again."""
        person, now = (await self.devices.of([user]))[user], time.monotonic()
        devices = [d for d in person.devices if d.trusted and d.curve25519 == curve25519]
        if devices and now >= self._repaired.get(curve25519, -_REPAIR_SECONDS) + _REPAIR_SECONDS:
            self._repaired[curve25519] = now
            await self._olm.send(devices, "m.dummy", {}, anew=True)
