"""What the agent is given of a thread and of a group's talk, and who needs no mention."""

import re
from pathlib import Path

import pytest

from tests.conversation import reply_to
from tests.fakes.chat import Sent

with_threads = pytest.mark.parametrize("platform", ["slack", "matrix"])


def thread_of(sent):
    return Sent(sent.id, sent.room, sent.id)


def saved(prompt, label):
    return Path(re.search(f"{label}: (.*)", prompt)[1]).read_bytes()


@with_threads
async def test_a_long_thread_keeps_its_root_with_its_file_and_marks_the_gap(team):
    await team.start()
    chat, user, picture = team.chat, team.approver.id, ("cart.png", b"\x89PNG")
    if chat.name == "slack":
        root = await chat.say(user, "the bug at the top", file=picture)
    else:
        root = await chat.say(
            user, {"body": "the bug at the top"} | await chat.attached(user, picture)
        )
    thread = thread_of(root)
    for number in range(35):
        await chat.say(team.stranger.id, f"reply {number}.", follows=thread)
    last = await chat.say(team.stranger.id, "the last", follows=thread)

    _, prompt = await team.asks(team.sender, follows=last)
    assert re.search(r"the bug at the top.*<gap>.*reply 6\..*the last", prompt, re.DOTALL)
    assert "reply 5." not in prompt
    assert saved(prompt, "File from a quoted message") == b"\x89PNG"
    await team.hears("only the last 30")

    news = await chat.say(team.stranger.id, "news", follows=thread)
    _, prompt = await team.asks(team.sender, follows=news)
    assert "news" in prompt
    assert not re.search("the top|reply|<gap>|File from", prompt)


async def test_an_alert_reaches_the_agent_and_what_it_cannot_have_is_named_to_both(team):
    team.config["limits"]["attachment_megabytes"] = 0.001
    await team.start()
    chat = team.chat
    alert = {"title": "FIRING: checkout latency", "text": "p99 is 4.2 s on web-7 " * 300 + "END"}
    root = await chat.say(None, "", bot_id="B0ALERT", attachments=[alert], blocks=[{"type": "3d"}])
    await chat.say(team.stranger.id, "", follows=root, file=("dump.bin", bytes(2000)))
    external = [{"name": "Plan", "is_external": True}]
    _, prompt = await team.asks(team.sender, "why is this firing?", follows=root, files=external)

    assert "FIRING: checkout latency\np99 is 4.2 s on web-7" in prompt
    assert saved(prompt, "The whole of that quote").endswith(b"END")
    told = "\n".join(message.text for message in chat.posted)
    for name in ("3d", "dump.bin", "external file"):
        assert re.search(f"<missing>.*{name}", prompt)
        assert name in told


async def test_a_thread_that_cannot_be_read_is_named_to_both(team):
    await team.start()
    team.chat.scopes.remove("channels:history")
    _, prompt = await team.asks(team.sender, follows=await team.chat.say(team.approver.id, "red"))
    assert "The thread could not be read" in prompt
    await team.hears("add the scope channels:history")


@pytest.mark.parametrize("platform", ["slack", "matrix", "telegram"])
async def test_a_tasks_people_need_no_mention_in_its_thread(team):
    await team.start()
    chat, sam, ada = team.chat, team.sender.id, team.approver.id
    asked, _ = await team.asks(team.sender)
    thread = asked if chat.name == "telegram" else thread_of(asked)

    async def barrier():
        await reply_to(team, team.second_approver, "whoami", "approver")

    await chat.say(sam, "while it is off", follows=thread)
    await barrier()
    team.table["follow_threads"] = True
    await team.reload()
    to_ada = {
        "slack": f"<@{ada}> look",
        "telegram": "@ada_lovelace look",
        "matrix": {"body": "Ada: look", "m.mentions": {"user_ids": [ada]}},
    }
    await chat.say(sam, to_ada[chat.name], follows=thread)
    aside = await chat.say(ada, "not one of its people", follows=thread)
    if chat.name != "slack":  # where a message can reply to another
        await chat.say(sam, "to Ada", follows=aside)
    await chat.say(team.stranger.id, "a stranger", follows=thread)
    await chat.say(sam, "outside the thread")
    await barrier()
    assert len(team.audit("request")) == 1

    await chat.say(sam, "SAY{Followed.}", follows=thread)
    await team.hears("Followed.")
    joined, _ = await team.asks(team.approver, follows=thread)
    await chat.say(ada, "SAY{Her too.}", follows=joined)
    await team.hears("Her too.")
    assert len({record["task"] for record in team.audit("request")}) == 1


@pytest.mark.parametrize("platform", ["slack", "matrix", "telegram"])
async def test_recent_talk_is_quoted_once_if_the_owner_wants_it(team):
    await team.start()
    chat = team.chat
    await chat.say(team.approver.id, "while it is off")
    assert "is off" not in (await team.asks(team.sender))[1]

    team.table["recent_messages"] = 3
    await team.reload()
    await chat.say(team.approver.id, "too far back")
    await chat.say(team.approver.id, "too old", age=3700)
    await chat.say(team.approver.id, "checkout is down")
    await chat.say(team.stranger.id, "since noon")
    await chat.say(team.approver.id, "another room", room=chat.other_room)
    asked, prompt = await team.asks(team.sender, "look into that")
    assert re.findall("<quoted .*?(warning.*)?>\n(.*)", prompt) == [
        ("", "checkout is down"),
        ('warning="not an allowed sender"', "since noon"),
    ]
    assert "checkout" not in (await team.asks(team.sender, follows=asked))[1]
