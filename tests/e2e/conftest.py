import pytest

from tests.fakes.platforms import PLATFORMS, fake_chat
from tests.fleet.teams import RemoteTeam
from tests.team import Team
from tests.tools import need_bubblewrap


@pytest.fixture
def platform():
    """Telegram, unless a test is marked `on_every_platform` or parametrizes this."""
    return "telegram"


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("on_every_platform"):
        metafunc.parametrize("platform", PLATFORMS)


@pytest.fixture
async def team(platform, runs_on, tmp_path):
    """Not started yet. The project is worked on in place, by the shell agent, in the sandbox."""
    need_bubblewrap()
    chat = fake_chat(platform)
    # Synapse's default of ten events and then one in five seconds would only slow the tests.
    chat.rate_limits = platform != "matrix"
    async with chat, (RemoteTeam if runs_on == "remote" else Team)(tmp_path, chat) as team:
        yield team
    assert "Traceback" not in team.log
    assert not chat.violations
