"""People's devices, and which of them count."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationError

from adapters.chats.matrix.api import Api
from adapters.chats.matrix.encryption.signing import is_signed
from adapters.chats.matrix.keystore import Keystore
from adapters.chats.matrix.wire import PublishedKeys, Wire

_MOST_DEVICES = 200  # of one person
_MOST_CACHED = 10_000  # people

Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/]{43}$")]


class _DeviceKeys(Wire):
    user_id: str
    device_id: str = Field(max_length=255)
    keys: dict[str, str]


class _Pair(Wire):
    ed25519: Key
    curve25519: Key


class _SigningKey(Wire):
    user_id: str
    usage: tuple[str, ...]
    keys: dict[str, Key] = Field(min_length=1, max_length=1)


@dataclass(frozen=True, slots=True)
class Device:
    """A device whose keys carry its own signature."""

    user_id: str
    id: str
    ed25519: str
    curve25519: str
    trusted: bool  # the owner accepted it, or the person's accepted master key signed it


@dataclass(frozen=True, slots=True)
class Identity:
    """What a person has published."""

    devices: tuple[Device, ...] = ()
    master_key: str | None = None
    master_accepted: bool = False


class Devices:
    """The homeserver lists the devices, so only signatures and the owner's word are believed."""

    def __init__(self, api: Api, store: Keystore, accepted: Collection[tuple[str, str]]) -> None:
        self._api = api
        self._store = store
        self._accepted = accepted  # (person, key)
        self._known: dict[str, Identity] = {}
        self._changes = 0

    async def of(self, people: Collection[str]) -> dict[str, Identity]:
        found = {user: self._known[user] for user in people if user in self._known}
        if missing := [user for user in people if user not in found]:
            changes = self._changes
            published = await self._api.published_keys(missing)
            found |= {user: self._identity(user, published) for user in missing}
            if len(self._known) > _MOST_CACHED:
                self._known.clear()
            if changes == self._changes:  # or the answer may be out of date already
                # No devices is also the answer while their server is down.
                self._known |= {user: found[user] for user in missing if found[user].devices}
        return found

    def changed(self, people: Iterable[str] | None = None) -> None:
        """Of everyone, unless they are named."""
        for user in list(self._known) if people is None else people:
            self._changes += 1
            self._known.pop(user, None)

    def _identity(self, user: str, published: PublishedKeys) -> Identity:
        master = signing_key(published.master_keys.get(user), user, "master")
        accepted = master is not None and self._accepts_master(user, master)
        signer, certificate = None, published.self_signing_keys.get(user)
        if master and accepted and is_signed(certificate, master, user, master):
            signer = signing_key(certificate, user, "self_signing")
        devices = []
        for device_id, raw in list(published.device_keys.get(user, {}).items())[:_MOST_DEVICES]:
            if keys := device_keys(raw, user, device_id):
                trusted = (user, keys[0]) in self._accepted or (
                    signer is not None and is_signed(raw, signer, user, signer)
                )
                devices.append(Device(user, device_id, *keys, trusted))
        return Identity(tuple(devices), master, accepted)

    def _accepts_master(self, user: str, master: str) -> bool:
        kept = self._store.get("master key", user)
        # Once the owner has named a key of this person's, the server cannot bring a first one.
        first = kept is None and all(person != user for person, _ in self._accepted)
        if kept != master and (first or (user, master) in self._accepted):
            self._store.put(("master key", user), master)
            return True
        return bool(kept == master)


def device_keys(raw: object, user: str, device_id: str) -> tuple[str, str] | None:
    """Its Ed25519 and Curve25519 keys, if it signed them for this person and this id."""
    with suppress(ValidationError):
        device = _DeviceKeys.model_validate(raw)
        pair = _Pair.model_validate(
            {kind: device.keys.get(f"{kind}:{device_id}") for kind in _Pair.model_fields}
        )
        is_theirs = (device.user_id, device.device_id) == (user, device_id)
        if is_theirs and is_signed(raw, pair.ed25519, user, device_id):
            return pair.ed25519, pair.curve25519
    return None


def signing_key(raw: object, user: str, usage: str) -> str | None:
    with suppress(ValidationError):
        key = _SigningKey.model_validate(raw)
        if key.user_id == user and usage in key.usage:
            return next(iter(key.keys.values()))
    return None
