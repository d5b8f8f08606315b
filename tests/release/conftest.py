import pytest

from tests.release.released import pinned_team, restore
from tests.tools import need_bubblewrap


@pytest.fixture
async def team(tmp_path):
    """Running, with the pinned adapters and no state."""
    need_bubblewrap()
    async with pinned_team(tmp_path) as team:
        yield await team.start()


@pytest.fixture
def other_chats():
    return ()


@pytest.fixture
async def upgraded(tmp_path, other_chats):
    """Not started yet, with all that the release left behind when it was killed."""
    need_bubblewrap()
    async with pinned_team(tmp_path, *other_chats) as team:
        restore(team)
        yield team
