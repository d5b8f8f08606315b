"""Telegram's topics and upgraded groups, and two bots in one room."""

import pytest

from tests.conversation import reply_to
from tests.fakes.chat import Sent
from tests.fakes.telegram import FakeTelegram
from tests.team import run

GROUP, SUPERGROUP, CARDS, NEW_CARDS = "-4001", "-1001000000041", "-4002", "-1001000000042"


@pytest.fixture
def platform():
    return "telegram"


async def test_each_topic_can_have_a_project(team):
    room, projects = team.chat.room, team.config["projects"]
    team.settings["rooms"] = [f"telegram:{room}"]
    projects["docs"] = team.settings | {"rooms": [f"telegram:{room}/7"]}
    await team.start()
    for topic in ("7", "8"):
        await team.asks(team.sender, follows=Sent(topic, room, topic))
    assert [record["project"] for record in team.audit("request")] == ["docs", "shop"]
    await reply_to(team, team.sender, "project docs", "not one of", follows=Sent("8", room, "8"))
    await reply_to(team, team.sender, "whoami", f"telegram:{room}/8", follows=Sent("8", room, "8"))


async def test_cards_can_have_a_topic_of_their_own_in_an_upgraded_group(team):
    chat, report = team.chat, team.file("report.csv")
    team.table["approvals_room"] = f"{SUPERGROUP}/9"
    await team.start()
    await team.asks(team.sender, room=GROUP)
    chat.upgrade(GROUP, SUPERGROUP, announced=True)
    topic = {number: Sent(number, SUPERGROUP, number) for number in ("7", "9")}
    asked = await team.sender.mentions("!rm report.csv", follows=topic["7"])
    card = await team.next_card()
    assert (card.room, card.thread) == (SUPERGROUP, "9")
    assert card.links == [f"https://t.me/c/1000000041/7/{asked.id}"]
    assert (await team.hears("sent to the approvers")).thread == "7"
    await team.approver.mentions("approve", follows=card)
    assert (await team.hears("exit 0")).thread == "7"
    assert not report.exists()


@pytest.mark.parametrize("announced", [True, False])
async def test_rooms_cards_tasks_and_waiting_output_follow_an_upgrade(team, announced):
    chat, report = team.chat, team.file("report.csv")
    team.settings["rooms"], team.table["approvals_room"] = [f"telegram:{GROUP}"], CARDS
    await team.start()
    await team.asks(team.sender, room=GROUP)
    chat.held_methods.add("sendMessage")
    sends = chat.calls["sendMessage"]
    await team.sender.mentions("whoami", room=GROUP)
    await chat.until(lambda: chat.calls["sendMessage"] > sends)
    chat.upgrade(GROUP, SUPERGROUP, announced=announced)
    chat.upgrade(CARDS, NEW_CARDS, announced=announced)
    await team.stop()
    chat.held_methods.clear()

    await team.start()
    assert (await team.hears("a sender")).room == SUPERGROUP
    await team.sender.mentions(run("rm report.csv"), room=SUPERGROUP)
    card = await team.next_card()
    assert card.room == NEW_CARDS
    await team.approver.clicks(card, "Approve")
    assert (await team.hears("DONE")).room == SUPERGROUP
    await team.shows(card, "Approved")
    assert not report.exists()

    await team.stop()
    team.settings["rooms"], team.table["approvals_room"] = [f"telegram:{SUPERGROUP}"], NEW_CARDS
    await team.start()
    await team.asks(team.sender, room=SUPERGROUP)
    await team.reload()
    await team.asks(team.sender, room=SUPERGROUP)
    assert len({record["task"] for record in team.audit("request")}) == 1


async def test_a_second_bot_has_its_own_people_language_and_cards(team):
    async with FakeTelegram() as partner:
        table = {"adapter": "telegram", "language": "zh", "senders": [], "approvers": []}
        team.config["chats"]["partner"] = partner.settings() | table
        team.file("report.csv")
        await team.start()
        await partner.direct(team.approver.id, "whoami")
        await team.hears(team.approver.id, partner)
        code = (await team.cli("pair", "--chat", "partner")).stdout.split("\n\n")[1].strip()
        await partner.direct(team.approver.id, code)
        await team.hears("欢迎", partner)
        assert f"partner:{team.approver.id}" in (await team.cli("users")).stdout

        await team.sender.mentions("!rm report.csv")
        typed = f"approve {await team.code_of(await team.next_card())}"
        for chat in (partner, team.chat):  # in one room, both bots would hear it
            await chat.say(team.approver.id, typed)
        await partner.direct(team.approver.id, "whoami")
        await team.hears("partner:", partner)
        assert len(partner.posted) == 3
