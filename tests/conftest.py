import gc
import logging
import os

import pytest

from imbridge.common import own_programs
from tests.fleet.teams import RemoteInProcessTeam
from tests.inprocess.team import InProcessTeam


def pytest_configure():
    gc.set_threshold(20_000)  # by default, the collector keeps going over all that is imported


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("on_every_runner"):
        metafunc.parametrize("runs_on", ["local", "remote"])


@pytest.fixture(autouse=True)
def no_earlier_projects(monkeypatch):
    """A process remembers each folder that a configuration has let agents write."""
    monkeypatch.setattr(own_programs, "_writable", frozenset())


@pytest.fixture
def runs_on():
    """The bridge's own machine, unless a test is marked `on_every_runner` or overrides this."""
    return os.environ.get("IMBRIDGE_TEST_RUNNER", "local")


@pytest.fixture
async def team(runs_on, tmp_path, monkeypatch, caplog):
    """In this process, and not started yet. `tests/e2e` has a `team` of its own."""
    team = (RemoteInProcessTeam if runs_on == "remote" else InProcessTeam)(tmp_path, monkeypatch)
    yield team
    await team.stop()
    records = (*caplog.get_records("call"), *caplog.records)
    assert not [each for each in records if each.exc_info and each.levelno >= logging.ERROR]
