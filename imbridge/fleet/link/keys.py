"""One secret seed, and the keys that are derived from it."""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass, field

import nkeys
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

_SIGNATURE_BYTES = 64


@dataclass(frozen=True, slots=True)
class Login:
    """A NATS user's key pair."""

    public: str
    seed: str = field(repr=False)


class Keys:
    """Logins have keys of their own, since they sign whatever a server sends as its challenge."""

    def __init__(self, seed: bytes | None = None) -> None:
        self.seed = seed or secrets.token_bytes(32)
        self._signing = SigningKey(self._derived("signing"))
        self.public = bytes(self._signing.verify_key)

    def login(self, account: str = "") -> Login:
        seed = nkeys.encode_seed(self._derived(f"login {account}"), nkeys.PREFIX_BYTE_USER)
        return Login(nkeys.from_seed(seed).public_key.decode(), seed.decode())

    def sign(self, context: bytes, message: bytes) -> bytes:
        """`context` is signed and not sent, so the message counts nowhere else."""
        return self._signing.sign(_bound(context, message)).signature + message

    def _derived(self, purpose: str) -> bytes:
        return hashlib.blake2b(purpose.encode(), key=self.seed, digest_size=32).digest()


def is_login(public: str) -> bool:
    if not re.fullmatch(r"U[A-D][A-Z2-7]{54}", public):
        return False
    raw = base64.b32decode(public)
    return bool(nkeys.crc16_checksum(raw[:-2]) == raw[-2:])


def verified(public: bytes, context: bytes, signed: bytes) -> bytes | None:
    """The message, if that key signed it for that context."""
    signature, message = signed[:_SIGNATURE_BYTES], signed[_SIGNATURE_BYTES:]
    try:
        VerifyKey(public).verify(_bound(context, message), signature)
    except (BadSignatureError, ValueError):
        return None
    return message


def _bound(context: bytes, message: bytes) -> bytes:
    return hashlib.sha256(context).digest() + message
