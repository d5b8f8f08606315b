"""The platforms' own Stop button and menu."""

import pytest

from tests.conversation import Hold
from tests.fakes.slack_features import SESSIONS


@pytest.mark.parametrize("platform", ["slack"])
async def test_slacks_button_stops_the_work_for_a_sender_and_not_for_a_stranger(team):
    chat, hold = team.chat, Hold(team)
    chat.features = {SESSIONS}
    await team.start()
    asked = await team.sender.mentions(f"!{hold.command}")
    await chat.until(lambda: chat.statuses == [(asked.thread, "processing")])
    chat.press_stop(team.stranger.id, asked)
    await team.hears(team.stranger.id)
    assert (team.audit("admin"), chat.statuses[-1][1]) == ([], "processing")
    chat.press_stop(team.sender.id, asked)
    assert (await team.hears("Stopped by")).thread == asked.thread
    await chat.until(lambda: chat.statuses[-1] == (asked.thread, "active"))

    await team.sender.mentions(f"!{hold.command}", follows=asked)
    await chat.until(lambda: chat.statuses[-1][1] == "processing")
    await team.kill()
    await team.start()
    await chat.until(lambda: chat.statuses[-1][1] == "active")


async def test_telegram_has_a_menu_and_a_drafts_button_stops_that_task(team):
    chat, hold = team.chat, Hold(team)
    chat.has_drafts = True
    team.config["chats"]["telegram"]["language"] = "zh"
    await team.start()
    await team.sender.writes(f"!{hold.command}")
    draft, *_ = await chat.until(lambda: chat.drafts)
    await team.sender.writes("new")  # the conversation has moved on
    chat.press_stop(draft)
    await team.hears("停止")
    assert [record["person"] for record in team.audit("admin")] == [f"telegram:{team.sender.id}"]
    assert chat.menu["help"] == "列出所有命令"
    assert {"stop", "new", "status", "diff"} <= chat.menu.keys() - {"pause"}
