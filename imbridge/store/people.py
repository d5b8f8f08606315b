"""The people who joined with a pairing code, and the codes that are open."""

import hashlib
from typing import Literal, cast

from imbridge.common.codes import pairing_code
from imbridge.common.values import Member
from imbridge.store.database import Database
from imbridge.store.notes import Notes

Role = Literal["sender", "approver"]

_WRONG_GUESSES = 20  # by everyone together, before a code is void


class People:
    """The tables of paired people and of pairing codes."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._notes = Notes(database)

    def role(self, chat: str, user_id: str) -> Role | None:
        statement = "SELECT role FROM people WHERE chat = ? AND user_id = ?"
        return cast(Role | None, self._db.value(statement, chat, user_id))

    def everyone(self) -> list[tuple[Member, Role]]:
        rows = self._db.run("SELECT chat, user_id, name, role FROM people ORDER BY chat, user_id")
        return [(Member(chat, user_id, name), role) for chat, user_id, name, role in rows]

    def name(self, member: Member) -> str:
        """What they were last called. The configuration has only their id."""
        return str(self._notes.get(f"name {member.id}") or member.name)

    def note_name(self, member: Member) -> None:
        if member.name and member.name != self._notes.get(f"name {member.id}"):
            self._notes.set(f"name {member.id}", member.name)

    def add_sender(self, member: Member) -> None:
        statement = "INSERT OR IGNORE INTO people VALUES (?, ?, ?, 'sender')"
        self._db.run(statement, member.chat, member.user_id, member.name)

    def remove(self, chat: str, user_id: str) -> bool:
        statement = "DELETE FROM people WHERE chat = ? AND user_id = ? RETURNING 1"
        return bool(self._db.run(statement, chat, user_id))

    def offer_code(self, role: Role, seconds: float, chat: str | None = None) -> str:
        """A one-time code, for that chat or any. Only its hash is kept."""
        code = pairing_code()
        self._db.run(
            "INSERT INTO pairing_codes VALUES (?, ?, ?, ?, ?)",
            *(_digest(code), role, chat, self._db.clock.now() + seconds, _WRONG_GUESSES),
        )
        return code

    def void_codes(self) -> int:
        """Returns how many were open."""
        ends = self._db.run("DELETE FROM pairing_codes RETURNING expires_at")
        return sum(end > self._db.clock.now() for (end,) in ends)

    def code_is_open(self, chat: str) -> bool:
        statement = "SELECT 1 FROM pairing_codes WHERE expires_at > ? AND ifnull(chat, ?) = ?"
        return bool(self._db.run(statement, self._db.clock.now(), chat, chat))

    def redeem(self, code: str, member: Member) -> Role | None:
        """Use the code up and let its sender in. A wrong one counts against every open code."""
        with self._db.transaction():
            self._db.run("DELETE FROM pairing_codes WHERE expires_at <= ?", self._db.clock.now())
            role: Role | None = self._db.value(
                "DELETE FROM pairing_codes WHERE digest = ? AND ifnull(chat, ?) = ? RETURNING role",
                *(_digest(code), member.chat, member.chat),
            )
            if role is None:
                self._db.run("UPDATE pairing_codes SET guesses_left = guesses_left - 1")
                self._db.run("DELETE FROM pairing_codes WHERE guesses_left <= 0")
            elif self.role(member.chat, member.user_id) != "approver":
                statement = "INSERT OR REPLACE INTO people VALUES (?, ?, ?, ?)"
                self._db.run(statement, member.chat, member.user_id, member.name, role)
        return role


def _digest(code: str) -> str:
    return hashlib.sha256(code.lower().encode()).hexdigest()
