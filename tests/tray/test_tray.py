"""The tray on a private D-Bus, beside a bridge in process."""

import asyncio
import socket
import subprocess

import pytest

from imbridge.doctor.tray import check_tray
from imbridge.ports.phrase import Problem
from imbridge.tray import tray
from imbridge.tray.icons import pixmaps
from imbridge.tray.view import view_of
from tests.conversation import waiting_delete
from tests.owner import IMBRIDGE
from tests.team import eventually
from tests.tray.panel import Panel, session_bus

OFF, CONNECTED = "The bridge is not running", "Connected to memory"


@pytest.fixture
async def bus(team, tmp_path_factory, monkeypatch):
    async with session_bus(tmp_path_factory.mktemp("bus")) as address:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address)
        yield address


@pytest.fixture
async def warnings(team, bus, monkeypatch):
    """Runs the tray."""
    monkeypatch.setattr(tray, "_POLL_SECONDS", 0.05)
    warnings = []
    running = asyncio.create_task(tray.run_tray(team.owner.home, warnings.append))
    yield warnings
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


async def shows(panel, state, *labels):
    await panel.shows(*labels)
    assert [tuple(each) for each in panel.icon["IconPixmap"]] == pixmaps(state)
    assert labels[0] in panel.icon["ToolTip"][3]
    assert (panel.icon["Status"] == "NeedsAttention") == (state == "waiting")


async def test_the_icon_follows_the_bridge_and_its_menu_acts(team, bus, warnings):
    async with Panel(bus) as panel:
        await shows(panel, "off", OFF)
        await team.start()
        await shows(panel, "connected", CONNECTED, "Pause", "The console is off")

        await team.sender.mentions("WAIT{60}")
        stop = f"Stop task {team.audit('request')[0]['task']} in shop"
        await shows(panel, "working", "Working on 1 task", stop)
        await panel.click(stop)
        await team.hears("Stopped by the owner")

        report, card = await waiting_delete(team)
        await shows(panel, "waiting", "Waiting for 1 card")
        assert not [label for label in panel.menu if "approve" in label.lower()]

        pause = panel.menu["Pause"]
        await panel.click("Pause")
        await panel.shows("Resume")
        await panel.click(number=pause)  # from a menu that was still open
        await team.stop()
        await shows(panel, "off", OFF)
        await team.start()
        await shows(panel, "paused", "Paused by owner", "Resume")
        await panel.click("Resume")
        await shows(panel, "connected", CONNECTED, "Pause")
        assert report.exists()
        assert "Approved" not in card.text


async def test_it_waits_for_a_panel_and_joins_one_that_restarts(team, bus, warnings):
    await eventually(lambda: warnings)
    assert "No panel" in warnings[0]
    for _ in range(2):
        async with Panel(bus) as panel:
            await shows(panel, "off", OFF)
    with pytest.raises(Problem, match="has its icon already"):
        await tray.run_tray(team.owner.home, print)


async def test_it_opens_the_console_and_signs_nobody_in(team, bus, warnings, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    team.config["console"] = {"port": port}
    url = f"http://localhost:{port}"
    await team.start()
    async with Panel(bus) as panel:
        await panel.shows("Open the console")
        team.owner.install("xdg-open", f'echo "$@" > {tmp_path}/opened; exit 3')
        await panel.click("Open the console")
        await panel.shows(f"No browser opened. The console is at {url}")
        assert (tmp_path / "opened").read_text() == f"{url}\n"


async def test_the_command_ends_from_its_menu_and_with_the_session(team, tmp_path_factory):
    async def launch():
        env = team.owner.env | {"DBUS_SESSION_BUS_ADDRESS": address}
        pipe = subprocess.PIPE
        return await asyncio.create_subprocess_exec(IMBRIDGE, "tray", env=env, stderr=pipe)

    async with session_bus(tmp_path_factory.mktemp("bus")) as address:
        async with Panel(address) as panel:
            closed = await launch()
            await panel.shows(OFF)
            await panel.click("Close this icon")
            assert (await closed.communicate(), closed.returncode) == ((None, b""), 0)
        orphan = await launch()
        assert b"No panel" in await orphan.stderr.readline()
    assert (await orphan.communicate(), orphan.returncode) == ((None, b""), 0)
    assert "no desktop session" in (await team.cli("tray")).stderr


async def test_doctor_names_what_the_desktop_lacks(team, bus, monkeypatch):
    async def fixes():
        findings = await asyncio.to_thread(list, check_tray(has_console=True))
        return " ".join(each.fix for each in findings)

    monkeypatch.setenv("PATH", str(team.owner.bin))
    assert "apt install gnome-shell-extension-appindicator" in await fixes()
    async with Panel(bus):
        assert (await fixes()).strip() == "sudo apt install xdg-utils"
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={team.project}/gone")
    assert "apt install dbus-user-session" in await fixes()


def test_a_lost_connection_shows_and_many_tasks_stop_at_once():
    chats = [{"chat": "slack", "state": "connected"}, {"chat": "matrix", "state": "refused"}]
    tasks = [{"id": f"t{number}", "project": "shop"} for number in range(50)]
    idle = {"connections": chats, "cards": [], "paused_by": None, "console": None}
    view = view_of(idle | {"tasks": tasks})
    assert view.state == "disconnected"
    assert view.summary == "Not connected to matrix. Working on 50 tasks. Connected to slack"
    stops = [each.action.targets for each in view.entries if each.label.startswith("Stop")]
    assert (len(stops), len(stops[-1])) == (21, 50)
