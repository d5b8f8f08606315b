"""The SQLite connection: its version, its transactions and its failures."""

import logging
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from imbridge.common.errors import Misconfigured, misconfigured
from imbridge.ports.phrase import Problem, phrase
from imbridge.store.migrations import MIGRATIONS
from imbridge.util.clock import SYSTEM_CLOCK, Clock

log = logging.getLogger(__name__)

T = TypeVar("T")

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_LOCK_WAIT_SECONDS = 5


class StoreError(Problem):
    """The database cannot be read or written."""

    def __init__(self, cause: object) -> None:
        super().__init__(phrase("The bridge cannot use its database: {error}.", error=cause))


class Damaged(StoreError):
    """The database is corrupt. Unlike a full disk or a lock, this does not go away."""

    def __init__(self, cause: object) -> None:
        super().__init__(cause)
        self._cause = cause

    def advice(self, path: Path) -> Misconfigured:
        return misconfigured(
            f"{path} is damaged ({self._cause}). Restore it, or move it away to start afresh: "
            "task copies, branches and the audit log stay, and paired people pair again."
        )


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF  # only SQLite's own errors have one


def _translated(error: sqlite3.Error) -> StoreError:
    return Damaged(error) if _code(error) in _DAMAGED else StoreError(error)


@retry(
    retry=retry_if_exception(lambda error: _code(error) == sqlite3.SQLITE_BUSY),
    wait=wait_random(0, 0.02),
    stop=stop_after_delay(_LOCK_WAIT_SECONDS),
    reraise=True,
)
def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """For this statement, SQLite does not wait for another writer by itself."""
    connection.execute("PRAGMA journal_mode = WAL")


class Database:
    """A SQLite connection. Calls block briefly, and a transaction with no `await` has no races."""

    def __init__(
        self, path: Path, migrations: Sequence[str] = MIGRATIONS, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.clock = clock
        self._after_commit: list[Callable[[], object]] | None = None
        self._postponed: deque[Callable[[], object]] = deque()
        path.touch(mode=0o600)
        try:
            with ExitStack() as on_failure:
                self._connection = sqlite3.connect(
                    path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None
                )
                on_failure.callback(self.close)
                self._migrate(path, migrations)
                on_failure.pop_all()
        except sqlite3.Error as error:
            failure = _translated(error)
            raise failure.advice(path) if isinstance(failure, Damaged) else failure from error

    def _migrate(self, path: Path, migrations: Sequence[str]) -> None:
        execute = self._connection.execute
        (version,) = execute("PRAGMA user_version").fetchone()
        if version > len(migrations):
            raise misconfigured(
                f"{path} was written by a newer imbridge (format {version}; this one reads up to "
                f"{len(migrations)}). Upgrade imbridge. Nothing was changed."
            )
        _switch_to_wal(self._connection)
        execute("PRAGMA synchronous = NORMAL")
        execute("PRAGMA foreign_keys = ON")
        for number, script in enumerate(migrations[version:], version + 1):
            try:
                self._connection.executescript(
                    f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT"
                )
            except sqlite3.Error:
                self._connection.rollback()
                # Another imbridge command may have got there first.
                if execute("PRAGMA user_version").fetchone()[0] < number:
                    raise

    def check(self) -> None:
        """Read every page, so that damage shows at the start and not in the middle of a task."""
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise Damaged("some of its pages are malformed")

    def run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise _translated(error) from error

    def value(self, statement: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, synced: bool = False) -> Iterator[None]:
        """Every commit survives a crash; a `synced` one also survives a power cut.

        A transaction inside another is part of the outer one.
        """
        if self._after_commit is not None:
            yield
            return
        self.catch_up()
        with self._transaction(synced=synced):
            yield

    def when_possible(self, change: Callable[[], object]) -> None:
        """Store what has happened anyway: now, or in order once the disk has room again.

        Inside a transaction it is part of that, and fails with it.
        """
        if self._after_commit is not None:
            change()
            return
        self._postponed.append(change)
        if (error := self.catch_up()) and len(self._postponed) == 1:
            log.warning("Changes are held in memory for now. %s", error)

    def even_if_unsaved(self, act: Callable[[], T]) -> T:
        """Act in one synced transaction, or else without, for what must not wait for the disk.

        `act` may be called twice, so it works only through `when_possible` and `after_commit`.
        """
        try:
            with self.transaction(synced=True):
                return act()
        except StoreError:
            return act()

    @property
    def is_behind(self) -> bool:
        """Whether some changes are only in memory."""
        return bool(self._postponed)

    def catch_up(self) -> StoreError | None:
        """Store the changes that had to wait. Returns what still prevents that."""
        while self._postponed:
            try:
                with self._transaction(synced=False):
                    self._postponed[0]()
            except Damaged as damage:
                log.error("A change was lost. %s", damage)
            except StoreError as error:
                return error
            self._postponed.popleft()
        return None

    @contextmanager
    def _transaction(self, *, synced: bool) -> Iterator[None]:
        self.run(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
        self.run("BEGIN IMMEDIATE")
        effects = self._after_commit = []
        try:
            yield
            self.run("COMMIT")
        finally:
            self._after_commit = None
            with suppress(sqlite3.Error):
                self._connection.rollback()
                self._connection.execute("PRAGMA synchronous = NORMAL")
        for effect in effects:
            effect()

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Act on what is being stored only once it is stored."""
        if self._after_commit is None:
            effect()
        else:
            self._after_commit.append(effect)

    def close(self) -> None:
        self.catch_up()
        self._connection.close()
