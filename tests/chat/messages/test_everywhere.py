"""What the core does for every platform, through each one's real adapter."""

import pytest

from tests.conversation import reply_to, waiting_delete
from tests.fakes.platforms import PLATFORMS, fake_chat
from tests.fakes.slack import BOT
from tests.fakes.slack_features import STREAMS
from tests.team import say


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_a_colleague_is_let_in_by_name_and_cards_lists_what_waits(team):
    team.table["admit_from_chat"] = True
    await team.start()
    chat, newcomer = team.chat, team.stranger
    await reply_to(team, newcomer, "hello", f"admit {newcomer.id}")
    if chat.name == "slack":
        await chat.say(team.approver.id, f"<@{BOT}> admit <@{newcomer.id}>")
    else:
        name = {"telegram": "Stranger", "dingtalk": "@Name of staff9"}.get(chat.name, newcomer.id)
        await team.approver.mentions(f"admit {name}")
    card = await team.next_card()
    assert newcomer.id in card.text
    await team.approver.clicks(card, "Approve")
    await team.hears("Welcome")
    await team.asks(newcomer)

    _, card = await waiting_delete(team)
    code = await team.code_of(card)
    listed = await reply_to(team, team.approver, "cards", f"{code} rm report.csv")
    assert bool(listed.links) == (chat.name not in ("dingtalk", "feishu"))


@pytest.mark.parametrize("platform", ["slack", "dingtalk"])
async def test_two_bots_on_one_platform_each_answer_their_own_people(team, platform):
    async with fake_chat(platform) as partner:
        people = {"senders": [partner.stranger], "approvers": []}
        team.config["chats"]["partner"] = partner.settings() | {"adapter": platform} | people
        await team.start()
        await partner.mention(partner.stranger, say("For the partner."))
        await team.hears("For the partner.", partner)
        await reply_to(team, team.stranger, "hello", "not allowed")
        await team.asks(team.sender)
        assert len(partner.posted) == 1
    people = [record["person"] for record in team.audit("request")]
    assert people == [f"partner:{partner.stranger}", f"{platform}:{team.sender.id}"]


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus")
@pytest.mark.parametrize("platform", ["slack", "telegram"])
async def test_with_stream_on_a_turns_text_shows_before_its_answer(team):
    chat = team.chat
    team.table["stream"] = True
    if chat.name == "slack":
        chat.features = {STREAMS}
    else:
        chat.has_drafts = True
    await team.start()
    ask = team.sender.mentions if chat.name == "slack" else team.sender.writes
    await ask(say("<think>Hm.</think>So far so good. ") + "WAIT{600}")
    shown = chat.streamed if chat.name == "slack" else chat.drafts
    await chat.until(lambda: "So far so good." in str(shown))
    assert "Hm." not in str(shown)


@pytest.mark.parametrize("platform", ["slack", "telegram"])
async def test_a_click_after_a_cards_time_is_late_though_its_receipt_has_not_come(team):
    team.config["approvals"]["timeout_seconds"] = 20
    await team.start()
    with team.chat.holding_cards("receipt"):
        report, card = await waiting_delete(team)
        await team.clock.advance(21)
        assert "has expired" in await team.approver.is_refused(card, "Approve")
    assert report.exists()
