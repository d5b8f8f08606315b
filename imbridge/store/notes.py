"""Small named values: a chat's position in its events, a person's choices, the pause."""

from typing import cast

from imbridge.store.database import Database


class Notes:
    """The table of small named values."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, name: str) -> str | None:
        return cast(str | None, self._db.value("SELECT value FROM notes WHERE name = ?", name))

    def set(self, name: str, value: str | None) -> None:
        if value is None:
            self._db.run("DELETE FROM notes WHERE name = ?", name)
        else:
            self._db.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)
