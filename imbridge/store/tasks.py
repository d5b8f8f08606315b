"""Tasks, and which threads, messages and people are bound to each."""

from imbridge.common.values import Address, Member, Task
from imbridge.store.database import Database
from imbridge.store.serialization import dump, load

_IN_USE = """
    SELECT task FROM schedules
    UNION SELECT task FROM requests WHERE state <> 'done' AND state <> 'interrupted'
"""


def message_scope(address: Address, message_id: str) -> str:
    return f"message {address.room} {message_id}"


def conversation_scope(address: Address, member: Member) -> str:
    """A thread, or else what one person says in a room."""
    if address.place.thread:
        return f"thread {address.room} {address.place.thread}"
    return person_scope(address, member)


def person_scope(address: Address, member: Member) -> str:
    return f"person {address.room} {address.place.topic or '-'} {member.user_id}"


class Tasks:
    """The tables of tasks, and of the conversations that belong to them."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, task_id: str) -> Task | None:
        body = self._db.value("SELECT body FROM tasks WHERE id = ?", task_id)
        return load(Task, body) if body else None

    def save(self, task: Task) -> None:
        self._db.run(
            "INSERT INTO tasks (id, room, body, used_at) VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET body = excluded.body",
            *(task.id, task.room, dump(task), self._db.clock.now()),
        )

    def touch(self, task_id: str) -> None:
        self._db.run(
            "UPDATE tasks SET used_at = ?, tidied = 0 WHERE id = ?", self._db.clock.now(), task_id
        )

    def used_at(self, task_id: str) -> float:
        return float(self._db.value("SELECT used_at FROM tasks WHERE id = ?", task_id) or 0)

    def recent(self, room: str, limit: int) -> list[Task]:
        statement = "SELECT body FROM tasks WHERE room = ? ORDER BY used_at DESC LIMIT ?"
        return [load(Task, body) for (body,) in self._db.run(statement, room, limit)]

    def everything(self) -> list[tuple[Task, float, str | None]]:
        """The latest first, each with when it was used and the state of a request that is open."""
        rows = self._db.run(
            "SELECT body, used_at, (SELECT state FROM requests WHERE task = tasks.id"
            " AND state <> 'done' ORDER BY number DESC LIMIT 1) FROM tasks ORDER BY used_at DESC"
        )
        return [(load(Task, body), used_at, state) for body, used_at, state in rows]

    def bind(self, scope: str, task_id: str | None) -> None:
        """None says that the scope's next message starts a new task."""
        statement = "INSERT OR REPLACE INTO bindings VALUES (?, ?, ?)"
        self._db.run(statement, scope, task_id, self._db.clock.now())

    def unbind(self, task_id: str) -> None:
        """From now on, no message continues the task unless it names it."""
        self._db.run("DELETE FROM bindings WHERE task = ?", task_id)

    def bound(self, *scopes: str) -> Task | None:
        """The task of the first scope that has a binding."""
        for scope in scopes:
            if rows := self._db.run("SELECT task FROM bindings WHERE scope = ?", scope):
                return self.get(rows[0][0]) if rows[0][0] else None
        return None

    def idle(self, before: float, *, tidied_too: bool) -> list[Task]:
        rows = self._db.run(
            f"SELECT body FROM tasks WHERE used_at < ? AND tidied <= ? AND id NOT IN ({_IN_USE})",
            *(before, tidied_too),
        )
        return [load(Task, body) for (body,) in rows]

    def mark_tidied(self, task_id: str) -> None:
        self._db.run("UPDATE tasks SET tidied = 1 WHERE id = ?", task_id)

    def delete(self, task_id: str) -> None:
        self._db.run(f"DELETE FROM tasks WHERE id = ? AND id NOT IN ({_IN_USE})", task_id)

    def prune(self, before: float) -> None:
        self._db.run(
            "DELETE FROM bindings WHERE at < ? AND (task IS NULL OR scope LIKE 'message %')", before
        )
