"""Megolm, inbound: the keys that decrypt rooms' events, and the record that exposes a replay."""

import json
from dataclasses import dataclass

from pydantic import Field
from vodozemac import InboundGroupSession, MegolmMessage, SessionKey

from adapters.chats.matrix.api import Json
from adapters.chats.matrix.encryption.signing import PICKLE_KEY
from adapters.chats.matrix.keystore import Keystore, Name
from adapters.chats.matrix.wire import Content, Event, Wire

_MOST_KEYS = 5000  # in one quota


class _RoomKey(Wire):
    room_id: str = Field(max_length=255)
    session_key: str


class _Payload(Wire):
    type: str
    content: Content
    room_id: str


@dataclass(frozen=True, slots=True)
class Decrypted:
    """An event's real type and content, and the keys of the device that it claims to be from."""

    type: str
    content: Content
    device: tuple[str, str]  # Ed25519, Curve25519


class Replayed(ValueError):
    """The same ciphertext came before, with another id or time."""


class RoomKeys:
    """A key is kept under the person who sent it, so nobody can claim another's messages."""

    def __init__(self, store: Keystore) -> None:
        self._store = store

    def add(self, sender: str, content: Json, device: tuple[str, str], quota: str) -> None:
        """Takes the content of an `m.room_key`. Raises `ValueError`."""
        key = _RoomKey.model_validate(content)
        session = InboundGroupSession(SessionKey(key.session_key))
        name = _name(key.room_id, sender, session.session_id)
        if self._store.get(*name) is None:
            self._store.put(name, [session.pickle(PICKLE_KEY), *device], quota=("megolm", quota))
            self._store.trim(("megolm", quota), _MOST_KEYS)

    def has(self, room: str, sender: str, session_id: str) -> bool:
        return self._store.get(*_name(room, sender, session_id)) is not None

    def decrypt(self, room: str, event: Event) -> Decrypted:
        """Raises `ValueError`."""
        name, ciphertext = _name(room, event.sender, event.session_id), event.content.ciphertext
        if not (kept := self._store.get(*name)) or not isinstance(ciphertext, str):
            raise ValueError("its key has not come")
        pickle, ed25519, curve25519 = kept
        session = InboundGroupSession.from_pickle(pickle, PICKLE_KEY)
        message = session.decrypt(MegolmMessage.from_base64(ciphertext))
        try:
            payload = _Payload.model_validate(json.loads(message.plaintext))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if payload.room_id != room:
            raise ValueError("it was written for another room")

        use, stamp = (*name, message.message_index), [event.event_id, event.origin_server_ts]
        if (first := self._store.get(*use)) is None:
            self._store.put(use, stamp, parent=name)
        elif first != stamp:
            raise Replayed
        return Decrypted(payload.type, payload.content, (ed25519, curve25519))


def _name(room: str, sender: str, session_id: str) -> Name:
    return "megolm", room, sender, session_id
