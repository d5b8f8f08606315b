"""The bot's own keys, and their publication."""

import logging

from vodozemac import Account

from adapters.chats.matrix.api import Api, Json, Rejected
from adapters.chats.matrix.encryption.devices import device_keys, signing_key
from adapters.chats.matrix.encryption.signing import MEGOLM, OLM, PICKLE_KEY, is_signed, signed
from adapters.chats.matrix.keystore import Keystore
from adapters.chats.matrix.wire import PublishedKeys

_log = logging.getLogger(__name__)
_ONE_TIME_KEYS = 100  # so many new devices can first write to the bot while it is off
_ENOUGH = 75


class OwnDevice:
    """The device that the access token belongs to."""

    def __init__(self, api: Api, store: Keystore) -> None:
        self._api = api
        self._store = store
        self._user, self.id = api.user_id, api.device_id
        self._name = "account", self._user, self.id
        self.account = self._load(*self._name) or Account()
        self.ed25519 = self.account.ed25519_key.to_base64()
        self.curve25519 = self.account.curve25519_key.to_base64()

    def save(self) -> None:
        self._store.put(self._name, self.account.pickle(PICKLE_KEY))

    def is_published(self, published: PublishedKeys) -> bool:
        return self._published(published) is not None

    def is_taken(self, published: PublishedKeys) -> bool:
        """Whether a client, or a bridge with another state folder, has its keys there."""
        raw = self._published(published)
        ours = self.ed25519, self.curve25519
        return raw is not None and device_keys(raw, self._user, self.id) != ours

    def has_foreign_master(self, published: PublishedKeys) -> bool:
        """Whether someone set up cross-signing for this account, and has not signed the bot."""
        user = self._user
        master = signing_key(published.master_keys.get(user), user, "master")
        ours = self._load("signing key", user, "master")
        if master is None or (ours and _public(ours) == master):
            return False
        signer = signing_key(published.self_signing_keys.get(user), user, "self_signing")
        return not (signer and is_signed(self._published(published), signer, user, signer))

    async def publish(self, published: PublishedKeys) -> None:
        device = {
            "user_id": self._user,
            "device_id": self.id,
            "algorithms": [OLM, MEGOLM],
            "keys": {
                f"ed25519:{self.id}": self.ed25519,
                f"curve25519:{self.id}": self.curve25519,
            },
        }
        if not self.is_published(published):
            self.save()
            self._store.sync_to_disk()
            await self._api.upload_keys({"device_keys": self._signed(device)})
        try:
            await self._cross_sign(device, published)
        except Rejected as refusal:
            _log.warning("could not cross-sign the bot's Matrix device: %s", refusal)

    async def replenish(self, reported: int) -> None:
        """A sync's count may be old or missing, so a low one is checked first."""
        if reported >= _ENOUGH or (on_server := await self._api.upload_keys({})) >= _ENOUGH:
            return
        if not self.account.one_time_keys:  # or an upload was cut short, and is repeated
            self.account.generate_one_time_keys(_ONE_TIME_KEYS - max(on_server, 0))
        self.save()
        keys = {
            f"signed_curve25519:{key_id}": self._signed({"key": key.to_base64()})
            for key_id, key in self.account.one_time_keys.items()
        }
        try:
            await self._api.upload_keys({"one_time_keys": keys})
        except Rejected as refusal:  # a restored backup gives new keys ids that are taken
            _log.warning("could not publish one-time keys: %s", refusal)
        self.account.mark_keys_as_published()
        self.save()

    async def _cross_sign(self, device: Json, published: PublishedKeys) -> None:
        """Clients can be set to give no keys to a device that its own account has not signed."""
        user = self._user
        theirs = signing_key(published.master_keys.get(user), user, "master")
        master, signer = self._signing_key("master"), self._signing_key("self_signing")
        if theirs is None:  # only an account's first keys need no password
            self._store.sync_to_disk()
            certificate = self._describe(signer, "self_signing")
            await self._api.upload_signing_keys(
                {
                    "master_key": self._signed(self._describe(master, "master")),
                    "self_signing_key": signed(certificate, master, user, _public(master)),
                }
            )
        elif theirs != _public(master):
            return
        if not is_signed(self._published(published), _public(signer), user, _public(signer)):
            signature = signed(device, signer, user, _public(signer))
            await self._api.upload_signatures({user: {self.id: signature}})

    def _signing_key(self, usage: str) -> Account:
        """An account is vodozemac's only Ed25519 key that can sign and be stored."""
        name = "signing key", self._user, usage
        if (key := self._load(*name)) is None:
            key = Account()
            self._store.put(name, key.pickle(PICKLE_KEY))
        return key

    def _describe(self, key: Account, usage: str) -> Json:
        keys = {f"ed25519:{_public(key)}": _public(key)}
        return {"user_id": self._user, "usage": [usage], "keys": keys}

    def _published(self, published: PublishedKeys) -> object:
        return published.device_keys.get(self._user, {}).get(self.id)

    def _signed(self, value: Json) -> Json:
        return signed(value, self.account, self._user, self.id)

    def _load(self, *name: str) -> Account | None:
        pickle = self._store.get(*name)
        return Account.from_pickle(pickle, PICKLE_KEY) if pickle else None


def _public(key: Account) -> str:
    return key.ed25519_key.to_base64()
