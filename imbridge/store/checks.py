"""The latest result of each task's `check`."""

from functools import partial

from imbridge.ports.work import Checked
from imbridge.store.database import Database
from imbridge.store.serialization import dump, load


class StoredChecks:
    """The table of check results."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def latest(self, task: str) -> Checked | None:
        body = self._db.value("SELECT body FROM checks WHERE task = ?", task)
        return load(Checked, body) if body else None

    def save(self, task: str, checked: Checked) -> None:
        statement = "INSERT OR REPLACE INTO checks SELECT id, ? FROM tasks WHERE id = ?"
        self._db.when_possible(partial(self._db.run, statement, dump(checked), task))
