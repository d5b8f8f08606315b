"""Files, pictures and voice on their way to the agent."""

import base64
import re
from pathlib import Path

import pytest

from tests.conversation import direct_reply_to, last_prompt, reply_to
from tests.team import say, tool

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def attached(team):
    return Path(re.search("Attached file: (.*)", last_prompt(team))[1])


@pytest.mark.on_every_platform
@pytest.mark.on_every_runner
async def test_a_picture_and_a_file_reach_the_agent_and_one_too_large_is_named(team):
    team.config["limits"]["attachment_megabytes"] = 0.01
    await team.with_claude().start()
    await reply_to(team, team.sender, "IMAGES{}", "IMAGES 1", file=("screen.png", PNG))
    assert attached(team).read_bytes() == PNG

    await direct_reply_to(team, team.sender, "", "OK", file=("crash 日志.log", b"quokka fell"))
    assert attached(team).name == "crash_日志.log"
    assert not attached(team).is_relative_to(team.project)
    read = tool("Read", file_path=str(attached(team)))
    await direct_reply_to(team, team.sender, read, "quokka fell")

    large = ("dump.bin", bytes(10_001))
    refusal = await direct_reply_to(team, team.sender, say("Unread."), "0.01 MB", file=large)
    assert "dump.bin" in refusal.text
    assert "Unread." not in team.prompts()


@pytest.mark.parametrize("platform", ["dingtalk"])
async def test_a_voice_message_is_its_recognised_words(team):
    await team.with_claude().start()
    voice = {"downloadCode": "voice", "recognition": "把测试跑一遍"}
    await team.chat.say(team.sender.id, team.sender.id, {"msgtype": "audio", "content": voice})
    await team.hears("把测试跑一遍")
    await team.hears("OK")
    assert last_prompt(team).endswith("\n把测试跑一遍\n</voice-note>")


@pytest.mark.on_every_platform
async def test_what_cannot_be_passed_on_is_named_and_starts_nothing(team):
    await team.start()
    chat, user = team.chat, team.sender.id
    match chat.name:
        case "telegram":
            kind = "location"
            await chat.direct(user, "", location={"latitude": 1, "longitude": 2})
        case "slack":
            kind = "external file"
            await chat.direct(user, "", files=[{"id": "F1", "name": "Plan", "is_external": True}])
        case "dingtalk":
            kind = "video"
            await chat.say(user, user, {"msgtype": kind, "content": {"downloadCode": "x"}})
        case "discord":
            kind = "sticker"
            await chat.direct(user, "", sticker_items=[{"id": "1", "name": "cat"}])
        case "feishu":
            kind = "location"
            await chat.say(user, {"latitude": "1", "longitude": "2"}, kind=kind, room=user)
        case _:
            kind, sticker = "sticker", {"body": "cat", "url": "mxc://example.org/cat"}
            room = (await direct_reply_to(team, team.sender, "whoami", "a sender")).room
            await chat.say(user, sticker, room=room, kind="m.sticker")
    assert kind in (await team.hears("cannot pass on")).text
    await direct_reply_to(team, team.sender, "tasks", "no tasks")
