import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from imbridge.store.database import Database, StoreError
from imbridge.store.migrations import MIGRATIONS

FIRST = "CREATE TABLE words (word TEXT); INSERT INTO words VALUES ('kept')"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


def stored_words(path):
    with closing(sqlite3.connect(path)) as plain:
        return [word for (word,) in plain.execute("SELECT word FROM words")]


def test_a_migration_that_fails_halfway_changes_nothing_and_can_be_run_again(path):
    Database(path, [FIRST]).close()
    second = "UPDATE words SET word = word || '!'; CREATE TABLE more (word TEXT)"
    with pytest.raises(StoreError, match="no such table"):
        Database(path, [FIRST, f"{second}; DROP TABLE missing"])
    with closing(sqlite3.connect(path)) as plain:
        assert plain.execute("PRAGMA user_version").fetchone() == (1,)
        assert plain.execute("SELECT name FROM sqlite_schema").fetchall() == [("words",)]
    with closing(Database(path, [FIRST, second])) as database:
        assert database.value("SELECT word FROM words") == "kept!"


def test_several_commands_may_open_a_new_database_at_once(tmp_path):
    def version(path):
        with closing(Database(path)) as database:
            return database.value("PRAGMA user_version")

    with ThreadPoolExecutor(4) as pool:
        for attempt in range(20):
            versions = pool.map(version, [tmp_path / f"{attempt}.db"] * 4)
            assert set(versions) == {len(MIGRATIONS)}


def test_opening_a_new_database_waits_for_another_writer(path):
    with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        opening = pool.submit(lambda: Database(path, [FIRST]).close())
        assert wait([opening], timeout=0.2).not_done
        other.rollback()
        opening.result()
    assert stored_words(path) == ["kept"]


def test_a_failed_transaction_stores_nothing_and_has_no_effects(path):
    effects = []

    def change(database, then):
        with database.transaction():
            with database.transaction():
                database.run("DELETE FROM words")
                database.after_commit(lambda: effects.append(stored_words(path)))
            database.run(then)

    with closing(Database(path, [FIRST])) as database:
        with pytest.raises(StoreError):
            change(database, "DROP TABLE missing")
        assert (database.value("SELECT word FROM words"), effects) == ("kept", [])
        change(database, "SELECT 1")
        assert (database.value("SELECT word FROM words"), effects) == (None, [[]])


def test_changes_that_found_the_disk_full_are_made_in_order_before_the_next_one(path):
    with closing(Database(path, [FIRST])) as database:
        database.run("PRAGMA max_page_count = 1")
        database.when_possible(lambda: database.run("INSERT INTO words VALUES (?)", "long" * 9000))
        database.when_possible(lambda: database.run("UPDATE words SET word = substr(word, 1, 3)"))
        assert stored_words(path) == ["kept"]
        database.run("PRAGMA max_page_count = 1000")
        with database.transaction():
            database.run("INSERT INTO words VALUES ('later')")
        assert stored_words(path) == ["kep", "lon", "later"]


def test_only_the_owner_can_read_it(path):
    with closing(Database(path)):
        assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
