"""An approver lets a colleague in from chat."""

from tests.conversation import reply_to, roles
from tests.team import say


async def turned_on(team):
    team.config["chats"]["memory"]["admit_from_chat"] = True
    await team.start()
    await reply_to(team, team.stranger, "hello", f"admit {team.stranger.id}")
    return f"admit {team.stranger.id}"


async def test_a_card_makes_a_sender_until_the_owner_removes_them(team):
    admit = await turned_on(team)
    await reply_to(team, team.sender, admit, "Only an approver")
    await reply_to(team, team.approver, "admit", admit)
    await team.approver.mentions(admit)
    card = await team.next_card()
    assert team.stranger.id in card.text
    assert "shop" in card.text
    assert "not an approver" in await team.stranger.is_refused(card, "Approve")
    assert "not an approver" in await team.sender.is_refused(card, "Approve")

    await team.second_approver.clicks(card, "Approve")
    await team.hears("Welcome")
    await reply_to(team, team.stranger, say("At work."), "At work.")
    [record] = team.audit("admin")
    assert (record["person"], record["by"]) == ("memory:U1009", ["memory:U1003"])
    assert (await roles(team))["memory:U1009"] == "sender"

    await team.cli("users", "remove", "memory:U1009")
    await reply_to(team, team.approver, admit, "Nobody is waiting")


async def test_nobody_is_let_in_by_a_denial_or_once_it_is_turned_off(team):
    admit = await turned_on(team)
    await team.approver.mentions(admit)
    await team.approver.clicks(await team.next_card(), "Deny")
    await team.hears("was not let in")

    await team.approver.mentions(admit)
    card = await team.next_card()
    team.config["chats"]["memory"]["admit_from_chat"] = False
    await team.reload()
    await team.approver.clicks(card, "Approve")
    await team.hears("Only the owner")
    await reply_to(team, team.approver, admit, "Only the owner")
    assert "memory:U1009" not in await roles(team)


async def test_only_someone_who_has_written_can_be_named(team):
    await turned_on(team)
    await reply_to(team, team.approver, "admit U7777", "were refused")
    await reply_to(team, team.approver, f"admit that you erred {say('I did.')}", "I did.")
    assert not any(message.first_buttons for message in team.chat.posted)
