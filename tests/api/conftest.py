import pytest

from imbridge.api import connect


@pytest.fixture
def room(team):
    return f"{team.chat.name}:{team.chat.room}"


@pytest.fixture
def client(room):
    """For the team's bridge, once that is started."""
    return connect(room=room, name="ci")
