"""Joining and heartbeats. They are JSON, so that any two versions can tell each other theirs."""

import secrets
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from imbridge.fleet.link.keys import Keys, verified
from imbridge.store.database import Damaged
from imbridge.store.serialization import dump, load

T = TypeVar("T")

JOIN, BEAT = "join", "beat"  # subjects


@dataclass(frozen=True, slots=True)
class Join:
    """The public halves of the keys that a new runner has made for itself."""

    login: str
    key: str  # in hex


@dataclass(frozen=True, slots=True)
class Joined:
    """The answer to `Join`."""

    refusal: str = ""


@dataclass(frozen=True, slots=True)
class Beat:
    """Asks for a session, or renews its lease."""

    version: str
    protocol: str
    session: str = ""
    received: int = 0  # how many of the session's frames
    leaving: bool = False
    challenge: str = field(default_factory=secrets.token_hex)  # so that no old reply fits


@dataclass(frozen=True, slots=True)
class BeatReply:
    """The answer to `Beat`. A session that is "offered" begins with the next beat."""

    status: Literal["offered", "renewed", "unknown", "mismatch"]
    version: str
    session: str = ""
    received: int = 0
    lease_seconds: float = 0


def sealed(keys: Keys, context: bytes, message: object) -> bytes:
    """A request's context is its subject, and a reply's is the whole request."""
    return keys.sign(context, dump(message).encode())


def opened(kind: type[T], public: bytes, context: bytes, signed: bytes) -> T | None:
    if (message := verified(public, context, signed)) is None:
        return None
    try:
        return load(kind, message.decode(errors="replace"))
    except (Damaged, RecursionError):
        return None
