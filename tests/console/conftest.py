import pytest

from tests.console.browser import Browser, running_chromium
from tests.console.devices import Console
from tests.tools import need_bubblewrap, need_programs


@pytest.fixture
async def console(team):
    """For a team that is not started yet. Its project has a sandbox, so that votes count."""
    need_bubblewrap()
    del team.settings["sandbox"]
    console = Console(team)
    yield console
    await console.close()


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """One for all tests, each of which has a profile of its own in it."""
    need_programs("chromium")
    with running_chromium(tmp_path_factory.mktemp("chromium")) as address:
        yield address


@pytest.fixture
async def browser(chromium, console):
    async with Browser(chromium, console) as browser:
        yield browser
    assert not browser.faults
