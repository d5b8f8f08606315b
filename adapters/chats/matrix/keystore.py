"""The file that holds the bot's keys, and what it has learned that a homeserver may not undo."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from imbridge.ports.chat import OutcomeUnknown

Name = tuple[str | int, ...]

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS records (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    value TEXT NOT NULL,
    quota TEXT,
    parent TEXT REFERENCES records (name) ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS by_quota ON records (quota, id);
CREATE INDEX IF NOT EXISTS by_parent ON records (parent);
"""


class KeystoreError(OutcomeUnknown):
    """The file cannot be read or written."""


class Keystore:
    """JSON values by name. Without a folder it forgets everything on closing."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        self._connection: sqlite3.Connection | None = None

    def get(self, *name: str | int) -> Any:
        rows = self._run("SELECT value FROM records WHERE name = ?", json.dumps(name))
        return json.loads(rows[0][0]) if rows else None

    def put(
        self, name: Name, value: object, *, quota: Name | None = None, parent: Name | None = None
    ) -> None:
        """A record counts against its `quota` in `trim`, and is removed with its `parent`."""
        self._run(
            "INSERT INTO records (name, value, quota, parent) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            *(json.dumps(name), json.dumps(value)),
            *(each and json.dumps(each) for each in (quota, parent)),
        )

    def trim(self, quota: Name, most: int) -> None:
        """Keep only the newest."""
        self._run(
            "DELETE FROM records WHERE id IN "
            "(SELECT id FROM records WHERE quota = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            *(json.dumps(quota), most),
        )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. The block must not await."""
        self._run("BEGIN IMMEDIATE")
        try:
            yield
            self._run("COMMIT")
        finally:
            if self._connection and self._connection.in_transaction:
                self._run("ROLLBACK")

    def sync_to_disk(self) -> None:
        """For what a power cut may not take back. Slow, so only for new keys of the bot's own."""
        self._run("PRAGMA wal_checkpoint(FULL)")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            self._connection = self._connection or self._connect()
            return self._connection.execute(statement, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            raise KeystoreError(f"Matrix's keys in {self.folder} cannot be used: {error}") from None

    def _connect(self) -> sqlite3.Connection:
        path: Path | str = ":memory:"
        if self.folder:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path = self.folder / "keys.db"
            if not path.exists():  # closing a file would drop this process's locks on it
                path.touch(mode=0o600)
        connection = sqlite3.connect(path, isolation_level=None)
        try:
            connection.executescript(_SCHEMA)
        except sqlite3.Error:
            connection.close()
            raise
        return connection
