"""For `installs.py`: features whose other tests run the bridge inside the tests' own process."""

import re

import aiohttp

from tests.fakes.telegram import FakeTelegram
from tests.fleet.teams import RemoteTeam
from tests.team import Team
from tests.tools import free_port


async def test_the_console_serves_its_pages(tmp_path):
    async with FakeTelegram() as chat, Team(tmp_path, chat) as team:
        team.config["console"] = {"port": free_port()}
        await team.start()
        printed = (await team.cli("console", "--as", f"telegram:{chat.approver}")).stdout
        assert "█" in printed
        async with aiohttp.request("GET", re.search(r"http://\S+", printed)[0]) as page:
            assert page.status == 200
            assert "<!doctype html>" in await page.text()


async def test_a_runner_works(tmp_path):
    async with FakeTelegram() as chat, RemoteTeam(tmp_path, chat) as team:
        await team.start()
        await team.sender.mentions("!rm README.md")
        await team.approver.clicks(await team.next_card(), "Approve")
        await team.hears("exit 0")
        assert not (team.project / "README.md").exists()
