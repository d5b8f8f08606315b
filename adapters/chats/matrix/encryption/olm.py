"""Olm: the channels between the bot and single devices, over which room keys travel."""

import json
import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import AliasPath, Field
from unpaddedbase64 import decode_base64, encode_base64
from vodozemac import AnyOlmMessage, Curve25519PublicKey, Session

from adapters.chats.matrix.api import Api, Json
from adapters.chats.matrix.encryption.devices import Device, Key
from adapters.chats.matrix.encryption.own_device import OwnDevice
from adapters.chats.matrix.encryption.signing import OLM, PICKLE_KEY, is_signed
from adapters.chats.matrix.keystore import Keystore, Name
from adapters.chats.matrix.wire import ToDevice, Wire

_log = logging.getLogger(__name__)
_SESSIONS_PER_DEVICE = 5
_MOST_DEVICES = 5000  # in one quota


class _Ciphertext(Wire):
    type: int = Field(ge=0, le=1)
    body: str


class _Envelope(Wire):
    sender_key: Key
    ciphertext: dict[str, _Ciphertext]


class _Payload(Wire):
    type: str
    content: Json
    sender: str
    recipient: str
    sender_key: Key = Field(validation_alias=AliasPath("keys", "ed25519"))
    recipient_key: Key = Field(validation_alias=AliasPath("recipient_keys", "ed25519"))


@dataclass(frozen=True, slots=True)
class Received:
    """A decrypted message. It is from that person only if a device of theirs has both keys."""

    type: str
    content: Json
    ed25519: str
    curve25519: str


class BrokenSession(ValueError):
    """No session with the device decrypts its message."""

    def __init__(self, curve25519: str) -> None:
        super().__init__("no session decrypts it")
        self.curve25519 = curve25519


class Olm:
    """Sessions are read from the store at each use, and written before anything is sent."""

    def __init__(self, api: Api, store: Keystore, own: OwnDevice) -> None:
        self._api = api
        self._store = store
        self._own = own

    def decrypt(self, event: ToDevice, quota: str) -> Received:
        """Raises `ValueError`."""
        envelope = _Envelope.model_validate(event.content)
        if not (ours := envelope.ciphertext.get(self._own.curve25519)):
            raise ValueError("it is for another device")
        message = AnyOlmMessage.from_parts(ours.type, decode_base64(ours.body))
        session, plaintext = self._open(envelope.sender_key, message)
        payload = _Payload.model_validate_json(plaintext)
        expected = event.sender, self._api.user_id, self._own.ed25519
        if (payload.sender, payload.recipient, payload.recipient_key) != expected:
            raise ValueError("it names another sender or recipient")
        self._keep(envelope.sender_key, session, quota)
        return Received(payload.type, payload.content, payload.sender_key, envelope.sender_key)

    async def send(
        self, devices: Collection[Device], kind: str, content: Json, *, anew: bool = False
    ) -> list[Device]:
        """Returns those that it was sent to. A device that is out of one-time keys is left out."""
        started = await self._start([d for d in devices if anew or not self._pickles(d.curve25519)])
        messages: dict[str, Json] = {}
        reached = []
        with self._store.transaction():
            for device in devices:
                latest = None if anew else next(self._sessions(device.curve25519), None)
                if session := started.get(device) or latest:
                    encrypted = self._encrypt(session, device, kind, content)
                    messages.setdefault(device.user_id, {})[device.id] = encrypted
                    reached.append(device)
        if messages:
            await self._api.send_to_devices("m.room.encrypted", messages)
        return reached

    def _open(self, sender_key: str, message: AnyOlmMessage) -> tuple[Session, bytes]:
        for session in self._sessions(sender_key):
            with suppress(ValueError):
                return session, session.decrypt(message)
        if first := message.to_pre_key():
            with suppress(ValueError):
                key = Curve25519PublicKey.from_base64(sender_key)
                opened = self._own.account.create_inbound_session(key, first)
                self._own.save()  # it has used up a one-time key
                return opened
        raise BrokenSession(sender_key)

    def _encrypt(self, session: Session, device: Device, kind: str, content: Json) -> Json:
        payload = {
            "type": kind,
            "content": content,
            "sender": self._api.user_id,
            "sender_device": self._own.id,
            "keys": {"ed25519": self._own.ed25519},
            "recipient": device.user_id,
            "recipient_keys": {"ed25519": device.ed25519},
        }
        number, body = session.encrypt(json.dumps(payload).encode()).to_parts()
        self._keep(device.curve25519, session, self._api.user_id)
        return {
            "algorithm": OLM,
            "sender_key": self._own.curve25519,
            "ciphertext": {device.curve25519: {"type": number, "body": encode_base64(body)}},
        }

    async def _start(self, devices: Collection[Device]) -> dict[Device, Session]:
        if not devices:
            return {}
        claimed = await self._api.claim_keys((device.user_id, device.id) for device in devices)
        started = {}
        for device in devices:
            offered = claimed.get(device.user_id, {}).get(device.id, {}).values()
            if session := self._session_from(device, offered):
                started[device] = session
            else:
                _log.warning("device %r of %s has no valid one-time key", device.id, device.user_id)
        return started

    def _session_from(self, device: Device, offered: Iterable[Any]) -> Session | None:
        for key in offered:
            if is_signed(key, device.ed25519, device.user_id, device.id):
                with suppress(KeyError, TypeError, ValueError):
                    return self._own.account.create_outbound_session(
                        Curve25519PublicKey.from_base64(device.curve25519),
                        Curve25519PublicKey.from_base64(key["key"]),
                    )
        return None

    def _name(self, curve25519: str) -> Name:
        return "olm", self._own.curve25519, curve25519

    def _pickles(self, curve25519: str) -> dict[str, str]:
        """By session id, the last used first."""
        return self._store.get(*self._name(curve25519)) or {}

    def _sessions(self, curve25519: str) -> Iterator[Session]:
        return (Session.from_pickle(p, PICKLE_KEY) for p in self._pickles(curve25519).values())

    def _keep(self, curve25519: str, session: Session, quota: str) -> None:
        others = [
            each for each in self._pickles(curve25519).items() if each[0] != session.session_id
        ]
        kept = [
            (session.session_id, session.pickle(PICKLE_KEY)),
            *others[: _SESSIONS_PER_DEVICE - 1],
        ]
        self._store.put(self._name(curve25519), dict(kept), quota=("olm", quota))
        self._store.trim(("olm", quota), _MOST_DEVICES)
