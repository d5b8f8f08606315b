"""The runners that were invited or have joined, and the tasks that each one holds."""

from dataclasses import dataclass

from imbridge.store.database import Database
from imbridge.store.serialization import dump, load


@dataclass(frozen=True, slots=True)
class StoredRunner:
    """It holds only public keys. Until it has joined, they are those of its invitation."""

    name: str
    account: str  # new with each invitation, so that nothing of an earlier one is left in NATS
    labels: tuple[str, ...]
    login: str
    key: str  # in hex
    invited_until: float | None = None
    version: str = ""


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a task's copy is."""

    runner: str
    folder: str  # the project's, there


class StoredRunners:
    """The tables of runners and of placements."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[StoredRunner]:
        """Less those whose invitation has expired."""
        rows = self._db.run("SELECT body FROM runners ORDER BY name")
        return [*filter(self._is_valid, (load(StoredRunner, body) for (body,) in rows))]

    def get(self, name: str) -> StoredRunner | None:
        body = self._db.value("SELECT body FROM runners WHERE name = ?", name)
        return runner if body and self._is_valid(runner := load(StoredRunner, body)) else None

    def save(self, runner: StoredRunner) -> None:
        self._db.run("INSERT OR REPLACE INTO runners VALUES (?, ?)", runner.name, dump(runner))

    def remove(self, name: str) -> None:
        self._db.run("DELETE FROM runners WHERE name = ?", name)

    def placement(self, task: str) -> Placement | None:
        rows = self._db.run("SELECT runner, folder FROM placements WHERE task = ?", task)
        return Placement(*rows[0]) if rows else None

    def place(self, task: str, placement: Placement) -> None:
        statement = "INSERT INTO placements VALUES (?, ?, ?)"
        self._db.run(statement, task, placement.runner, placement.folder)

    def _is_valid(self, runner: StoredRunner) -> bool:
        return runner.invited_until is None or self._db.clock.now() < runner.invited_until
