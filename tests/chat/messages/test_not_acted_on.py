"""What the bot will not act on, it says so."""

import pytest

from tests.conversation import card_to_read, reply_to
from tests.fakes.platforms import PLATFORMS
from tests.team import run, tool


@pytest.mark.parametrize("platform", ["slack", "telegram", "matrix", "discord"])
async def test_an_edit_and_a_post_through_an_app_are_answered_and_start_nothing(team):
    await team.start()
    chat, user = team.chat, team.sender.id
    await team.control("pause")
    queued = await team.sender.mentions("SAY{As first sent.}")
    await team.hears("Queued")
    await chat.edit(user, queued, "SAY{Changed.}")
    await team.hears("as you first sent it")
    await chat.edit(user, await chat.say(user, "SAY{Forgot.}"), "SAY{Forgot.}")
    await team.hears("Send this as a new message")
    await chat.edit(chat.stranger, await chat.say(chat.stranger, "hi"), "hi")

    for _ in range(2):
        match chat.name:
            case "slack":
                await chat.mention(user, "!ls", bot_id="B0APP")
            case "discord":
                await chat.mention(user, "!ls", application_id="9")
            case "telegram":
                await chat.mention(
                    user, "!ls", via_bot={"id": 9, "is_bot": True, "first_name": "A"}
                )
            case _:
                await chat.say(user, {"msgtype": "m.notice", "body": f"{chat.bot} !ls"})
        await team.hears("through an app")
    await team.control("resume")
    await team.hears("As first sent.")
    assert len(team.audit("request")) == 1
    assert sum("act on edits" in message.text for message in chat.posted) == 2


@pytest.mark.parametrize("platform", ["telegram"])
async def test_a_change_that_leaves_the_words_alone_is_no_edit(team):
    await team.start()
    await team.chat.edit(team.sender.id, await team.sender.mentions("whoami"), "whoami")
    await team.asks(team.sender)
    assert not any("edits" in message.text for message in team.chat.posted)


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_slips_of_the_keyboard_and_unknown_commands_run_nothing(team):
    await team.start()
    told = await reply_to(team, team.sender, "!git log —oneline", "your keyboard")
    assert "!git log --oneline" in told.text
    told = await reply_to(team, team.sender, "!grep “a shop” README.md", "your keyboard")
    assert '!grep "a shop" README.md' in told.text
    await reply_to(team, team.sender, "/review the cart", "There is no command /review")
    assert team.audit("request") == []

    first, _ = await team.asks(team.sender, "/tmp is full")
    await reply_to(team, team.sender, "/clear", "starts a new task", follows=first)
    await team.asks(team.sender, "clear", follows=first if first.thread else None)
    assert len({record["task"] for record in team.audit("request")}) == 2


async def test_an_unknown_command_is_no_prose_where_skills_are_on_either(team):
    team.settings["skills"] = True
    await team.with_git().start()
    await reply_to(team, team.sender, "/review the cart", "There is no command /review")
    assert team.agent.prompts == []


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_yes_while_a_card_waits_says_how_to_decide_it(team):
    report = team.file("report.csv")
    await team.start()
    asked = await team.sender.mentions(run("rm report.csv"))
    card = await team.next_card()
    code = await team.code_of(card)
    await reply_to(team, team.sender, "Yes!", "It waits for an approver", follows=asked)
    await reply_to(team, team.approver, "好的", f"approve {code}", follows=card)
    if asked.thread:
        await team.chat.say(team.second_approver.id, "ok", follows=asked)
        await team.hears("still undecided")
    assert report.exists()
    assert len(team.audit("request")) == 1

    await team.approver.clicks(card, "Approve")
    done = await team.hears("DONE")
    await reply_to(team, team.sender, "yes", "OK", follows=done)


async def test_a_file_under_a_command_is_named(team):
    await team.start()
    await reply_to(team, team.sender, "status", "only with a request", file=("a.log", b"a"))


async def test_a_forward_under_an_answer_is_named(team):
    await team.start()
    asked = await team.sender.mentions(tool("Ask", text="Which?", options=[], multiple=False))
    await card_to_read(team, "Which?")
    forward = [{"is_share": True, "author_id": team.approver.id, "text": "Take the red one"}]
    await reply_to(team, team.sender, "this", "not the quote", follows=asked, attachments=forward)
    await team.hears("DONE this")
