"""The owner's real screen, for which an Xvfb with a terminal on it stands."""

import asyncio
import re
from pathlib import Path

import pytest

from imbridge.runner.screen import real
from tests.console.conftest import console  # noqa: F401
from tests.conversation import reply_to
from tests.screen.desk import BLUE, RED, owners_desk, picture
from tests.team import eventually, run
from tests.tools import need_programs


@pytest.fixture
def desk(team, monkeypatch):
    """Its blue terminal has the keyboard, and writes each line to the file `typed`."""
    need_programs("xterm")
    with owners_desk() as desk:
        monkeypatch.setenv("DISPLAY", desk.env["DISPLAY"])
        desk.typed = team.owner.account / "typed"
        look = ("-bg", "#0000ff", "-geometry", "100x40+400+400", "-T", "Notes")
        desk.start("xterm", *look, "-e", "sh", "-c", f"exec cat > {desk.typed}")
        desk.window = desk.xdotool("search", "--sync", "--onlyvisible", "--name", "Notes").strip()
        desk.xdotool("windowfocus", "--sync", desk.window)
        team.settings |= {"real_screen": True, "approvals_on_another_device": True}
        yield desk


async def card_for(team, command):
    await team.sender.mentions(run(f"imbridge-chat real-screen {command}"))
    return await team.next_card()


async def approved(team, card, expected):
    await team.approver.clicks(card, "Approve")
    return await team.hears(expected)


async def refused(team, command, expected):
    await reply_to(team, team.sender, run(f"imbridge-chat {command}"), expected)


async def test_each_picture_and_each_input_has_its_own_card(team, desk):
    team.settings["rules"] = [{"action": "allow", "tool": "*"}]
    await team.start()
    await refused(team, "real-screen click 300 300", "Look at the real screen first")

    card = await card_for(team, "look")
    assert "model's provider will see" in card.text
    assert list(card.buttons) == ["Approve", "Deny"]
    saved = re.search(r"/\S+\.png", (await approved(team, card, "Open this picture")).text)[0]
    seen = picture(Path(saved).read_bytes())
    assert (seen.size, seen.getpixel((300, 300))) == ((1280, 800), BLUE)
    assert not any(message.file for message in team.chat.posted)
    await refused(team, "real-screen click 1280 1", "1280 by 800")

    card = await card_for(team, "click 300 300")
    assert picture((await team.hears("marked.png")).file).getpixel((300, 300)) == RED
    assert desk.pointer != (600, 600)
    await approved(team, card, "Done.")
    assert desk.pointer == (600, 600)

    card = await card_for(team, "type 'Hi 你好\n'")
    assert 'type "Hi 你好\\n"\nwindow "Notes"' in card.text
    assert list(card.buttons) == ["Approve", "Deny"]
    await approved(team, card, "Done.")
    await eventually(lambda: desk.typed.read_text() == "Hi 你好\n")

    card = await card_for(team, "post")
    assert "Everyone in the task's conversation" in card.text
    await team.approver.clicks(card, "Approve")
    assert picture((await team.hears("real-screen.png")).file).getpixel((300, 300)) == BLUE


async def test_an_input_runs_only_as_its_card_showed_it_and_beside_no_other_card(
    team, desk, monkeypatch
):
    await team.start()
    await approved(team, await card_for(team, "look"), "Open this picture")
    pointer, card = desk.pointer, await card_for(team, "click 300 300")
    await team.second_approver.mentions(run("curl example.invalid"))
    other = await team.next_card()
    await approved(team, card, "The approved input failed. Another card is waiting")
    await team.approver.clicks(other, "Deny")

    # A card that comes during an input opens after it.
    order, began, may_end = real._order, asyncio.Event(), asyncio.Event()

    async def slowly(name, **arguments):
        began.set()
        await may_end.wait()
        return await order(name, **arguments)

    card = await card_for(team, "click 300 300")
    desk.xdotool("windowmove", "--sync", desk.window, "1200", "900")
    monkeypatch.setattr(real, "_order", slowly)
    await team.approver.clicks(card, "Approve")
    await began.wait()
    await team.second_approver.mentions(run("curl later.invalid"))
    await eventually(lambda: any("later" in call["input"] for call in team.audit("call")))
    assert (await team.control("status"))["cards"] == []
    may_end.set()
    await team.approver.clicks(await team.next_card(), "Deny")
    await team.hears("The approved input failed. The screen has changed")

    await approved(team, await card_for(team, "key Return"), "failed. The screen has changed")
    assert (desk.pointer, desk.typed.read_text()) == (pointer, "")


async def test_the_console_shows_the_marked_picture(team, desk, console):  # noqa: F811
    await team.start()
    await approved(team, await card_for(team, "look"), "Open this picture")
    await card_for(team, "click 300 300")
    page = await (await console.sign_in(team.approver)).get("/")
    assert '<img class="picture" src="data:image/png;base64,iVBOR' in page.body
    assert "diff" not in page.text


async def test_what_is_off_or_cannot_work_says_so_with_no_card(team, monkeypatch):
    await team.start()
    await refused(team, "screenshot localhost:3000", "runs only in a sandbox")
    await refused(team, "screen look", "runs only in a sandbox")
    await refused(team, "real-screen look", "real_screen = true")
    await reply_to(team, team.sender, "screen", "has no display")
    team.settings["real_screen"] = True
    await team.reload()
    await refused(team, "real-screen look", "without DISPLAY")
    monkeypatch.setenv("DISPLAY", ":none")
    await refused(team, "real-screen key Return", "approvals_on_another_device")
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-0")
    await refused(team, "real-screen look", "not supported here")
    assert team.audit("decision") == []
