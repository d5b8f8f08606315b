"""What is still to be sent to a chat."""

import time
from dataclasses import dataclass, field
from enum import IntEnum

from imbridge.codes import unique_id
from imbridge.store.coding import dump, load
from imbridge.store.database import Database
from imbridge.values import Address


class Rank(IntEnum):
    CARD = 0
    ANSWER = 1
    TIDYING = 2


@dataclass(frozen=True, slots=True)
class Letter:
    """Messages that are rendered and masked, to be sent in order and followed by a file."""

    address: Address
    parts: tuple[str, ...]
    rank: Rank = Rank.ANSWER
    task: str | None = None  # replies to these messages continue it
    revises: str | None = None  # the id of the message that the one part replaces
    file_name: str | None = None
    without_file: tuple[str, ...] = ()  # sent instead, if the platform refuses the file
    fallback_user: str | None = None  # gets it directly, if the room refuses it
    if_refused: tuple[str, ...] = ()  # tells the room so, in case only the content was the cause
    id: str = field(default_factory=unique_id)


class Letters:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, letter: Letter, file: bytes | None = None) -> None:
        self._db.run(
            "INSERT INTO outbox (id, chat, body, file, at) VALUES (?, ?, ?, ?, ?)",
            *(letter.id, letter.address.chat, dump(letter), file, time.time()),
        )

    def advance(self, letter: Letter, sent: int) -> None:
        self._db.run("UPDATE outbox SET sent = ? WHERE id = ?", sent, letter.id)

    def remove(self, letter: Letter) -> None:
        self._db.run("DELETE FROM outbox WHERE id = ?", letter.id)

    def swap(self, letter: Letter, instead: Letter, file: bytes | None = None) -> None:
        """Does nothing for a letter that was never stored."""
        self._db.run(
            "UPDATE outbox SET id = ?, body = ?, file = ?, sent = 0 WHERE id = ?",
            *(instead.id, dump(instead), file, letter.id),
        )

    def unsent(self, chat: str) -> list[tuple[Letter, bytes | None, int]]:
        """Each letter with its file and the number of its parts that have been sent."""
        statement = "SELECT body, file, sent FROM outbox WHERE chat = ? ORDER BY number"
        rows = self._db.run(statement, chat)
        return [(load(Letter, body), file, sent) for body, file, sent in rows]

    def prune(self, before: float) -> None:
        self._db.run("DELETE FROM outbox WHERE at < ?", before)
