"""Which events have been seen, and how far each request has got."""

from typing import Literal

from imbridge.common.values import Member, Request
from imbridge.store.database import Database
from imbridge.store.serialization import dump, load

State = Literal["queued", "running", "interrupted", "done"]

# The first term lets SQLite use the small index of open requests.
_CUT_SHORT = "state <> 'done' AND state = 'interrupted' AND task = ?"


class Inbox:
    """The tables of seen events and of requests."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def has_seen(self, key: str) -> bool:
        return bool(self._db.run("SELECT 1 FROM seen WHERE key = ?", key))

    def first_sight(self, key: str) -> bool:
        statement = "INSERT OR IGNORE INTO seen VALUES (?, ?) RETURNING 1"
        return bool(self._db.run(statement, key, self._db.clock.now()))

    def add(self, request: Request) -> None:
        self._db.run(
            "INSERT INTO requests (id, task, state, body, at) VALUES (?, ?, 'queued', ?, ?)",
            *(request.id, request.task, dump(request), self._db.clock.now()),
        )

    def update(self, request: Request) -> None:
        self._db.run("UPDATE requests SET body = ? WHERE id = ?", dump(request), request.id)

    def task_of(self, request_id: str) -> str | None:
        task: str | None = self._db.value("SELECT task FROM requests WHERE id = ?", request_id)
        return task

    def has_open_request(self, task: str, origin: str) -> bool:
        statement = (
            "SELECT 1 FROM requests WHERE task = ? AND state IN ('queued', 'running')"
            " AND json_extract(body, '$.origin') = ?"
        )
        return bool(self._db.run(statement, task, origin))

    def has_asked(self, task: str, member: Member) -> bool:
        statement = (
            "SELECT 1 FROM requests WHERE task = ? AND json_extract(body, '$.member.chat') = ?"
            " AND json_extract(body, '$.member.user_id') = ? LIMIT 1"
        )
        return bool(self._db.run(statement, task, member.chat, member.user_id))

    def mark(self, request: Request, state: State, answer: str = "") -> None:
        statement = "UPDATE requests SET state = ?, answer = ? WHERE id = ?"
        self._db.run(statement, state, answer, request.id)

    def end(self, request: Request, state: State) -> None:
        """Leaves a request alone whose end is stored already."""
        statement = "UPDATE requests SET state = ? WHERE id = ? AND state = 'running'"
        self._db.run(statement, state, request.id)

    def remove(self, request: Request) -> None:
        self._db.run("DELETE FROM requests WHERE id = ?", request.id)

    def with_state(self, state: Literal["queued", "running"], chat: str) -> list[Request]:
        statement = "SELECT body FROM requests WHERE state <> 'done' AND state = ? ORDER BY number"
        requests = (load(Request, body) for (body,) in self._db.run(statement, state))
        return [request for request in requests if request.address.chat == chat]

    def interrupted(self, task: str) -> Request | None:
        """The task's latest turn that was cut short, unless people have moved on since."""
        statement = f"SELECT body FROM requests WHERE {_CUT_SHORT} ORDER BY number DESC LIMIT 1"
        body = self._db.value(statement, task)
        return load(Request, body) if body else None

    def move_on(self, task: str) -> None:
        self._db.run(f"UPDATE requests SET state = 'done' WHERE {_CUT_SHORT}", task)

    def conversation(self, task: str, limit: int) -> list[tuple[Request, str]]:
        """The latest requests and their answers, oldest first."""
        statement = "SELECT body, answer FROM requests WHERE task = ? ORDER BY number DESC LIMIT ?"
        rows = self._db.run(statement, task, limit)
        return [(load(Request, body), answer) for body, answer in reversed(rows)]

    def has_answered(self, task: str, limit: int) -> bool:
        """Whether any of that many latest requests has an answer."""
        latest = "SELECT answer FROM requests WHERE task = ? ORDER BY number DESC LIMIT ?"
        return bool(self._db.run(f"SELECT 1 FROM ({latest}) WHERE answer <> ''", task, limit))

    def prune(self, before: float) -> None:
        self._db.run("DELETE FROM seen WHERE at < ?", before)
        self._db.run("DELETE FROM requests WHERE state = 'done' AND at < ?", before)
