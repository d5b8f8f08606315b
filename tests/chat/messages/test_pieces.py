"""Whatever a client sends as several messages for one act is one request."""

import pytest

from tests.conversation import reply_to
from tests.fakes.platforms import PLATFORMS

HEAD, TAIL = "a line of the log\n" * 210 + "its end", "the cause " * 260 + "SAY{Read it all.}"
FORWARD = {"type": "hidden_user", "date": 1, "sender_user_name": "Customer"}


@pytest.mark.parametrize("platform", ["slack", "telegram", "matrix"])
@pytest.mark.parametrize("mention", ["first", "last"])
async def test_a_long_paste_needs_one_mention(team, mention):
    await team.start()
    chat = team.chat
    for text, piece in ((HEAD, "first"), (TAIL, "last")):
        await (chat.mention if piece == mention else chat.say)(team.sender.id, text)
    await team.hears("Read it all.")
    [prompt] = team.agent.prompts
    assert f"{HEAD}\n{TAIL}" in prompt


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_files_and_the_words_after_them_are_one_request(team):
    await team.start()
    for name in ("before.png", "after.png"):
        await team.sender.writes("", file=(name, name.encode()))
    await team.sender.writes("SAY{Compared.}")
    await team.hears("Compared.")
    [prompt] = team.agent.prompts
    assert prompt.count("Attached file") == 2


@pytest.mark.parametrize("platform", ["telegram"])
async def test_a_command_that_is_cut_in_a_word_runs_whole_also_after_a_restart(team):
    team.settings["agent"] = "shell"
    await team.start()
    await team.control("pause")
    head = "!echo " + "x" * 4090
    await team.sender.writes(head)
    await team.sender.writes("yy | wc -c")
    await reply_to(team, team.approver, "whoami", "approver")
    await team.stop()
    await team.start()
    await team.control("resume")
    await team.hears("4093")


@pytest.mark.parametrize("platform", ["telegram"])
async def test_forwards_join_their_comment_or_else_follow_it_in_its_task(team):
    await team.start()
    chat, user = team.chat, team.sender.id
    await chat.mention(user, "why? WAIT{0}")
    await chat.say(
        user, "it crashes", forward_origin=FORWARD, date=chat.unconfirmed[-1]["message"]["date"]
    )
    sent_at = chat.unconfirmed[-1]["message"]["date"]
    await team.agent.has_begun(1)
    await chat.say(user, "on Mondays", forward_origin=FORWARD, date=sent_at)
    await team.agent.has_begun(2)
    assert ["it crashes" in prompt for prompt in team.agent.prompts] == [True, False]
    assert "on Mondays" in team.agent.prompts[1]
    assert len({record["task"] for record in team.audit("request")}) == 1


async def test_what_is_another_act_is_not_joined(team):
    await team.start()
    chat = team.chat
    await chat.say(team.stranger.id, HEAD + " of a stranger")
    await chat.say(team.sender.id, HEAD + " from earlier", age=5)
    await team.sender.mentions(HEAD + " SAY{One.}")
    await chat.say(team.approver.id, "someone else")
    await team.sender.mentions(HEAD + " SAY{Two.}")
    await chat.say(team.sender.id, "in another room", room=chat.other_room)
    await team.hears("One.")
    await team.hears("Two.")
    assert [prompt.count("its end") for prompt in team.agent.prompts] == [1, 1]
    assert "else" not in team.prompts()
    assert "another room" not in team.prompts()
