"""Grants, and the files that a task has made."""

from contextlib import closing

import pytest

from imbridge.common.values import Grant, Member, Task
from imbridge.store import Store
from imbridge.store.database import Database
from imbridge.store.migrations import MIGRATIONS
from imbridge.store.tasks import Tasks
from tests.owner import Owner

TASK = Task("k3f", "shop", "/shop", "shell", None, "A task", "slack:U1", "slack:C1")
GRANT = Grant("k3f", "shop", Member("slack", "U1"), "./\udcff.sh", Member("slack", "U2"), 1e10)


@pytest.fixture
def store(tmp_path):
    """Its task was stored before the tables existed."""
    home = Owner(tmp_path).home
    home.create()
    with closing(Database(home.database, MIGRATIONS[:1])) as released:
        Tasks(released).save(TASK)
    with closing(Store(home)) as store:
        yield store


def test_they_belong_to_a_task_and_go_with_it(store):
    for _ in range(2):  # the second time there is no such task
        store.grants.add(GRANT)
        store.made_files.update("k3f", made=["a"], gone=[])
        exists = store.tasks.get("k3f") == TASK
        assert store.grants.everything() == [GRANT] * exists
        assert store.made_files.has("k3f", "a") == exists
        store.tasks.delete("k3f")
    assert not exists
    assert not store.is_behind


@pytest.mark.parametrize("person", [GRANT.holder, GRANT.given_by])
def test_a_grant_goes_with_either_person(store, person):
    store.grants.add(GRANT)
    store.grants.remove_person(Member("slack", "U3"))
    assert store.grants.everything() == [GRANT]
    store.grants.remove_person(person)
    assert store.grants.everything() == []


def test_a_folder_takes_its_files_with_it(store):
    paths = ["out", "out/a", "out/\udcff/b", "out.txt", "outer/a"]
    store.made_files.update("k3f", made=paths, gone=[])
    store.made_files.update("k3f", made=[], gone=["out"])
    assert [path for path in paths if store.made_files.has("k3f", path)] == ["out.txt", "outer/a"]
    assert not store.made_files.has("other", "out.txt")
