"""The agent's questions and plans, as cards."""

import pytest

from tests.conversation import card_to_read, direct_reply_to, reply_to
from tests.team import run, say, tool


def question(text, *labels, several=False):
    options = [{"label": label, "description": f"Means {label}"} for label in labels]
    asked = {"question": text, "header": "Choice", "options": options, "multiSelect": several}
    return tool("AskUserQuestion", questions=[asked])


@pytest.mark.on_every_platform
async def test_a_question_waits_for_a_real_answer_from_someone_entitled(team):
    bystander = type(team.sender)(team.chat, team.chat.user(1))
    team.config["chats"][team.chat.name]["senders"].append(bystander.id)
    await team.with_claude().start()
    asked = await team.sender.mentions(question("Which database?", "Postgres", "SQLite"))
    card = await card_to_read(team, "Which database?")
    assert "Means SQLite" in card.text
    await team.chat.until(lambda: len(card.buttons) == 2)
    postgres, sqlite = card.buttons

    await reply_to(team, team.sender, "", "waiting for an answer", follows=asked)
    assert "not an approver" in await team.stranger.is_refused(card, postgres)
    assert "person who asked" in await bystander.is_refused(card, postgres)
    assert not team.audit("decision")

    await team.sender.clicks(card, sqlite)
    assert '"Which database?"="SQLite"' in (await team.hears("DONE")).text
    await team.shows(card, "answered: SQLite")
    await team.chat.until(lambda: not card.buttons)
    assert len(team.audit("request")) == 1


@pytest.mark.on_every_platform
async def test_a_question_is_answered_in_ones_own_words_or_by_numbers(team):
    await team.start()
    asked = await team.sender.mentions("!imbridge-chat ask 'Which name?'")
    await card_to_read(team, "Which name?")
    await reply_to(team, team.sender, "status", "waiting for card", follows=asked)
    await reply_to(team, team.sender, "call it 同意", "call it 同意", follows=asked)

    await team.sender.mentions("!imbridge-chat ask 'Which ones?' red green blue", follows=asked)
    code = await team.code_of(await team.next_card())
    await reply_to(team, team.approver, f"回答 {code}：1，3", "red, blue")
    assert len(team.audit("request")) == 2


@pytest.mark.parametrize("platform", ["slack"])
async def test_in_its_thread_the_person_who_was_asked_needs_no_mention(team):
    await team.start()
    asked = await team.sender.mentions("!imbridge-chat ask 'Which name?'")
    await card_to_read(team, "Which name?")
    await team.chat.say(team.approver.id, "I would not know", follows=asked)
    await team.chat.say(team.sender.id, f"<@{team.approver.id}> any idea?", follows=asked)
    await team.chat.say(team.sender.id, "walrus", follows=asked)
    assert (await team.hears("walrus")).text == "walrus"


@pytest.mark.on_every_runner
async def test_a_plan_is_a_card_and_accepting_it_approves_no_call(team):
    await team.with_claude().start()
    report = team.file("report.csv")
    script = "PLAN{1. Delete the report}" + run("rm report.csv") + say("Carried out.")
    await team.sender.mentions(f"Plan: {script}")
    plan = await team.next_card()
    assert "1. Delete the report" in plan.text
    await team.chat.until(lambda: "Approve" in plan.buttons)
    await team.sender.clicks(plan, "Approve")

    card = await team.next_card()
    assert "rm report.csv" in card.text
    assert report.exists()
    await team.approver.mentions(f"approve {await team.code_of(card)}")
    await team.hears("Carried out.")
    assert not report.exists()


async def test_a_plan_is_turned_down_with_a_reason_and_the_next_message_is_plain_work(team):
    await team.with_claude().start()
    await direct_reply_to(team, team.sender, "plan", "next message with a plan")
    await team.sender.writes("PLAN{Rewrite it all}")
    plan = await card_to_read(team, "Rewrite it all")
    await direct_reply_to(team, team.sender, "拒绝：too much", "too much")
    await team.shows(plan, "Denied by")

    notes = team.project / "notes.txt"
    write = tool("Write", file_path=str(notes), content="small")
    await direct_reply_to(team, team.sender, write + say("Wrote it."), "Wrote it.")
    assert notes.read_text() == "small"
