"""The one-time token with which a runner joins."""

import base64
from dataclasses import astuple, dataclass, field

import msgpack
from pydantic import TypeAdapter

from imbridge.common.errors import misconfigured

_PREFIX = "imbridge-runner-1."


@dataclass(frozen=True, slots=True)
class Invitation:
    """Where the bridge is, how to know it, and a throwaway key that may only ask to join."""

    name: str
    url: str
    bridge_key: bytes
    certificate: bytes  # DER; empty if the system's authorities vouch for the server
    expires_at: int
    seed: bytes = field(repr=False)

    def as_token(self) -> str:
        return _PREFIX + base64.urlsafe_b64encode(msgpack.packb(astuple(self))).decode()

    @classmethod
    def from_token(cls, typed: str) -> "Invitation":
        """Mail and chat programs wrap a long line, and people copy the quotes around it."""
        token = "".join(typed.split()).strip("\ufeff\"'`")
        if not token.startswith(_PREFIX):
            raise misconfigured(
                "That is no runner's token. On the bridge's machine, "
                "`imbridge runner invite NAME` prints one."
            )
        fields = TypeAdapter(tuple[str, str, bytes, bytes, int, bytes])
        try:
            packed = base64.urlsafe_b64decode(token.removeprefix(_PREFIX) + "==")
            return cls(*fields.validate_python(msgpack.unpackb(packed)))
        except ValueError:
            raise misconfigured("The token is damaged or cut short. Copy all of it.") from None
