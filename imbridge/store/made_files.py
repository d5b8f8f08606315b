"""The files and folders that each task's calls have made, relative to its workspace."""

import os
from collections.abc import Collection

from imbridge.store.database import Database


class MadeFiles:
    """Paths are stored as bytes, since a name need not be text."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def has(self, task: str, path: str) -> bool:
        statement = "SELECT 1 FROM made_files WHERE task = ? AND path = ?"
        return not self._db.is_behind and bool(self._db.run(statement, task, _stored(path)))

    def update(self, task: str, *, made: Collection[str], gone: Collection[str]) -> None:
        """What lies below a path in `gone` goes with it."""

        def change() -> None:
            for path in map(_stored, made):
                statement = "INSERT OR IGNORE INTO made_files SELECT id, ? FROM tasks WHERE id = ?"
                self._db.run(statement, path, task)
            for path in map(_stored, gone):
                self._db.run(
                    "DELETE FROM made_files WHERE task = ? AND (path = ? OR path BETWEEN ? AND ?)",
                    *(task, path, path + b"/", path + b"/\xff\xff"),
                )

        if made or gone:
            self._db.when_possible(change)


def _stored(path: str) -> bytes:
    try:
        return os.fsencode(path)
    except UnicodeError:
        return b""  # no file can have that name
