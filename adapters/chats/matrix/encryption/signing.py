"""Matrix's signed JSON."""

from typing import Any

from nio import Api as Requests
from vodozemac import Account, Ed25519PublicKey, Ed25519Signature

from adapters.chats.matrix.api import Json

OLM = "m.olm.v1.curve25519-aes-sha2"
MEGOLM = "m.megolm.v1.aes-sha2"
# A key would have to lie beside the file, which its permissions and the sandbox protect instead.
PICKLE_KEY = bytes(32)


def signed(value: Json, signer: Account, user_id: str, key_id: str) -> Json:
    signature = signer.sign(_canonical(value)).to_base64()
    return value | {"signatures": {user_id: {f"ed25519:{key_id}": signature}}}


def is_signed(value: Any, key: str, user_id: str, key_id: str) -> bool:
    """`value` is whatever the homeserver sent."""
    try:
        signature = Ed25519Signature.from_base64(value["signatures"][user_id][f"ed25519:{key_id}"])
        Ed25519PublicKey.from_base64(key).verify_signature(_canonical(value), signature)
    except (LookupError, TypeError, ValueError, RecursionError):
        return False
    return True


def _canonical(value: Json) -> bytes:
    covered = {key: part for key, part in value.items() if key not in ("signatures", "unsigned")}
    return Requests.to_canonical_json(covered).encode()
