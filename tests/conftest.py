import logging

import pytest

from tests.inprocess.team import InProcessTeam


@pytest.fixture
async def team(tmp_path, monkeypatch, caplog):
    """In this process, and not started yet. `tests/e2e` has a `team` of its own."""
    team = InProcessTeam(tmp_path, monkeypatch)
    yield team
    await team.stop()
    records = (*caplog.get_records("call"), *caplog.records)
    assert not [each for each in records if each.exc_info and each.levelno >= logging.ERROR]
