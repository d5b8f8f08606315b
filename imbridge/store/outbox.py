"""What is still to be sent to a chat."""

import hashlib
from dataclasses import dataclass, field
from enum import IntEnum

from imbridge.common.codes import unique_id
from imbridge.common.values import Address
from imbridge.store.database import Database
from imbridge.store.serialization import dump, load


class Priority(IntEnum):
    """The order in which a room's messages are sent, lowest first."""

    CARD = 0
    ANSWER = 1
    STATUS = 2


@dataclass(frozen=True, slots=True)
class OutboxEntry:
    """Messages that are rendered and masked, to be sent in order and followed by a file."""

    address: Address
    parts: tuple[str, ...]
    rank: Priority = Priority.ANSWER
    task: str | None = None  # replies to these messages continue it
    revises: str | None = None  # the id of the message that the one part replaces
    file_name: str | None = None
    without_file: tuple[str, ...] = ()  # sent instead, if the platform refuses the file
    fallback_user: str | None = None  # gets it directly, if the room refuses it
    if_refused: tuple[str, ...] = ()  # tells the room so, in case only the content was the cause
    id: str = field(default_factory=unique_id)
    shown: int | None = None  # the file is a text, and the parts show this many of its characters


@dataclass(frozen=True, slots=True)
class Unsent:
    """An entry that an earlier run left."""

    entry: OutboxEntry
    file: bytes | None  # release 0.1.0 kept it here, not in the spool
    sent: int  # how many of its parts
    stored_at: float


@dataclass(frozen=True, slots=True)
class StrayCard:
    """What a card's copy of unknown id is to show, once a click reveals it."""

    ending: OutboxEntry
    answerer: str | None  # who could decide it without being an approver


class StoredOutbox:
    """The tables of messages that are not sent yet, and of edits that wait for a click."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, entry: OutboxEntry) -> None:
        self._db.run(
            "INSERT INTO outbox (id, chat, body, at) VALUES (?, ?, ?, ?)",
            *(entry.id, entry.address.chat, dump(entry), self._db.clock.now()),
        )

    def advance(self, entry: OutboxEntry, sent: int) -> None:
        self._db.run("UPDATE outbox SET sent = ? WHERE id = ?", sent, entry.id)

    def remove(self, entry: OutboxEntry) -> None:
        self._db.run("DELETE FROM outbox WHERE id = ?", entry.id)

    def swap(self, entry: OutboxEntry, instead: OutboxEntry) -> None:
        """Does nothing for an entry that was never stored."""
        self._db.run(
            "UPDATE outbox SET id = ?, body = ?, sent = 0 WHERE id = ?",
            *(instead.id, dump(instead), entry.id),
        )

    def unsent(self, chat: str) -> list[Unsent]:
        statement = "SELECT body, file, sent, at FROM outbox WHERE chat = ? ORDER BY number"
        rows = self._db.run(statement, chat)
        return [Unsent(load(OutboxEntry, body), *rest) for body, *rest in rows]

    def save_stray(self, nonce: str, card: StrayCard) -> None:
        statement = "INSERT OR REPLACE INTO stray_cards VALUES (?, ?, ?)"
        self._db.run(statement, _digest(nonce), dump(card), self._db.clock.now())

    def stray(self, nonce: str) -> StrayCard | None:
        body = self._db.value("SELECT body FROM stray_cards WHERE digest = ?", _digest(nonce))
        return load(StrayCard, body) if body else None

    def remove_stray(self, nonce: str) -> None:
        self._db.run("DELETE FROM stray_cards WHERE digest = ?", _digest(nonce))

    def prune(self, before: float) -> None:
        self._db.run("DELETE FROM outbox WHERE at < ?", before)
        self._db.run("DELETE FROM stray_cards WHERE at < ?", before)


def _digest(nonce: str) -> str:
    """A vote needs the nonce of its card, so that is not stored."""
    return hashlib.sha256(nonce.encode(errors="replace")).hexdigest()
