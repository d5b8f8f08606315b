"""What "Allow for this task" has allowed, so that it outlives a restart."""

from functools import partial

from imbridge.common.values import Grant, Member
from imbridge.store.database import Database
from imbridge.store.serialization import dump, load


class StoredGrants:
    """The table of grants."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def everything(self) -> list[Grant]:
        rows = self._db.run("SELECT body FROM grants ORDER BY rowid")
        return [load(Grant, body) for (body,) in rows]

    def add(self, grant: Grant) -> None:
        statement = "INSERT INTO grants SELECT id, ?, ?, ?, ? FROM tasks WHERE id = ?"
        values = (grant.holder.id, grant.given_by.id, _key(grant), dump(grant), grant.task)
        self._db.when_possible(partial(self._db.run, statement, *values))

    def remove(self, grant: Grant) -> None:
        statement = "DELETE FROM grants WHERE task = ? AND holder = ? AND prefix = ?"
        values = (grant.task, grant.holder.id, _key(grant))
        self._db.when_possible(partial(self._db.run, statement, *values))

    def remove_person(self, member: Member) -> None:
        self._db.run("DELETE FROM grants WHERE ? IN (holder, given_by)", member.id)


def _key(grant: Grant) -> str:
    return ascii(grant.prefix)  # a script's name need not be text
