"""All events of a room pass here, in and out, so that none in an encrypted room goes unchecked."""

import logging
from collections.abc import Collection
from importlib.util import find_spec
from typing import TYPE_CHECKING

from adapters.chats.matrix import notices
from adapters.chats.matrix.api import Api, Json, Rejected
from adapters.chats.matrix.keystore import Keystore
from adapters.chats.matrix.rooms import Room
from adapters.chats.matrix.settings import MatrixSettings
from adapters.chats.matrix.wire import Event
from imbridge.ports.chat import KnowsRoles, Listener, Refused, RetryAfter

if TYPE_CHECKING:
    from adapters.chats.matrix.encryption.machine import Machine

_log = logging.getLogger(__name__)
_LOG_IN = "Log the bot in again as docs/matrix.md shows, and use the new access token."


class Unavailable(Exception):
    """Why the bot cannot use encryption."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}. {fix}")
        self.cause, self.fix = cause, fix


class Protection:
    """Without keys it still knows which rooms need them, and does not work there."""

    def __init__(self, api: Api, store: Keystore, settings: MatrixSettings) -> None:
        self._api = api
        self._store = store
        self._settings = settings
        self._started = False
        self.machine: Machine | None = None

    def covers(self, room: Room) -> bool:
        """Whether only encrypted events count there."""
        return room.encrypted or self._settings.encryption == "required"

    async def load(self) -> "Machine":
        """Publishes nothing. Raises `Unavailable`."""
        if self._settings.encryption == "off":
            raise Unavailable('`encryption` is "off"', "Remove that key.")
        if self._store.folder is None:
            raise Unavailable("the adapter has no folder for keys", "Call `use_folder`.")
        if find_spec("vodozemac") is None:
            raise Unavailable("vodozemac is missing", "Install `imbridge[matrix]` again.")
        if not self._api.device_id:
            raise Unavailable("the access token belongs to no device", _LOG_IN)
        from adapters.chats.matrix.encryption.machine import Machine

        machine = Machine(self._api, self._store, self._settings)
        if machine.own.is_taken(await self._api.published_keys([self._api.user_id])):
            cause = "the access token's device has keys that are not in this state folder"
            raise Unavailable(cause, _LOG_IN)
        return machine

    async def start(self, listener: Listener) -> None:
        """On each connection."""
        try:
            self.machine = self.machine or await self._publish()
        except (Unavailable, Rejected) as error:
            if self._settings.encryption != "off" and not self._started:
                _log.warning("The bot cannot work in encrypted Matrix rooms: %s", error)
        if self.machine:
            roles = listener.has_role if isinstance(listener, KnowsRoles) else listener.admits
            self.machine.has_role = roles
        self._started = True

    async def _publish(self) -> "Machine":
        machine = await self.load()
        await machine.own.publish(await self._api.published_keys([self._api.user_id]))
        # The sooner a master key is first seen, the less time there is to plant another.
        await machine.devices.of(self.listed)
        machine.devices.changed()  # the server reports changes only of those who share a room
        return machine

    @property
    def listed(self) -> Collection[str]:
        return sorted({*self._settings.senders, *self._settings.approvers} - {self._api.user_id})

    async def fetch(self, room: Room, event_id: str) -> Event | None:
        event = await self._api.event(room.id, event_id)
        return await self.open(room, event) if event and event.event_id == event_id else None

    async def open(self, room: Room, event: Event) -> Event:
        """Decrypted, and with a `doubt` unless it is proven to be its sender's."""
        if not self.covers(room):
            return event
        opened, edit = await self._open(room, event), event.last_edit
        if edit:
            edit = await self._open(room, edit)
            target = edit.relation.rel_type, edit.relation.event_id
            edit = None if edit.doubt or target != ("m.replace", event.event_id) else edit
        return opened.model_copy(update={"last_edit": edit})

    async def _open(self, room: Room, event: Event) -> Event:
        if not room.encrypted:
            return event.doubted(notices.NEEDS_ENCRYPTED_ROOM)
        if event.type != "m.room.encrypted":
            return event.doubted(notices.NOT_ENCRYPTED)
        if event.content.ciphertext is None:  # it has been deleted
            return event.without_content()
        if self.machine is None:
            return event.doubted(notices.UNDECRYPTABLE)
        return await self.machine.decrypt(room.id, event)

    def check(self, room: Room) -> "Machine | None":
        """Raises unless the bot may post there. Returns what encrypts for it, if anything must."""
        if not self.covers(room):
            return None
        if not room.encrypted:
            raise Refused('the Matrix room is not encrypted, and `encryption` is "required"')
        if not self._started:
            raise RetryAfter(1)
        if self.machine is None:
            raise Refused("the Matrix room is encrypted, and the bot has no keys: run doctor")
        return self.machine

    async def send(self, room: Room, content: Json, key: str) -> str:
        """Post a message, and return its id."""
        is_notice = content["msgtype"] == "m.text" and content["body"] in notices.in_the_clear()
        if is_notice and self.covers(room):
            clear = {"msgtype": "m.notice", "body": content["body"], "m.mentions": {}}
            content = clear | {k: content[k] for k in content.keys() & {"m.relates_to"}}
        elif machine := self.check(room):
            encrypted = await machine.encrypt(room, content)
            return await self._api.send(room.id, "m.room.encrypted", encrypted, key)
        return await self._api.send(room.id, "m.room.message", content, key)
