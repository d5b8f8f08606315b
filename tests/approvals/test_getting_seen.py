"""How people learn of a card, find it, and get a second chance."""

from tests.conversation import direct_reply_to, reply_to, waiting_delete
from tests.team import run


async def test_only_those_whose_approval_is_missing_are_reminded(team):
    chat, third = team.chat, team.chat.user(1)
    team.config["chats"][chat.name]["approvers"] += [third]
    team.settings["rules"] = [{"command": "rm", "approvals": 2, "exclude_requester": True}]
    await team.start()
    await team.approver.mentions("!rm README.md")
    await team.second_approver.clicks(await team.next_card(), "Approve")
    await team.clock.advance(620)
    assert (await team.hears("is still waiting")).text.startswith(f"{third} Card")


async def test_a_cards_time_runs_from_its_posting(team):
    team.config["approvals"]["timeout_seconds"] = 100
    await team.start()
    report = team.file("report.csv")
    team.chat.fail("throttle", 1000)
    await team.sender.mentions("!rm report.csv")
    await card_is_due(team)
    await team.clock.advance(90)
    team.chat.faults.clear()
    card = await team.next_card()
    await team.clock.advance(90)
    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")
    assert not report.exists()


async def test_a_card_that_cannot_be_posted_denies_in_the_end(team):
    team.config["approvals"]["timeout_seconds"] = 100
    await team.start()
    team.chat.fail("throttle", 1000)
    await team.sender.mentions("!rm README.md")
    await card_is_due(team)
    await team.clock.advance(105)
    team.chat.faults.clear()
    await team.hears("could not be delivered")
    assert not any(message.first_buttons for message in team.chat.posted)
    assert (team.project / "README.md").exists()


async def card_is_due(team):
    while not (await team.control("status"))["cards"]:
        pass


async def test_cards_and_status_say_what_waits_and_keep_a_call_to_its_room(team):
    await team.start()
    await reply_to(team, team.approver, "cards", "No card waits for you")
    _, card = await waiting_delete(team)
    code, elsewhere = await team.code_of(card), {"room": team.chat.other_room}
    await reply_to(team, team.approver, "cards", f"{code} rm report.csv · U1001 · 15 min")
    await reply_to(team, team.sender, "cards", "No card waits for you")
    await reply_to(team, team.sender, f"cards {code}", "does not wait for you")
    await reply_to(team, team.approver, "status", f"Cards: {code}", **elsewhere)
    await reply_to(team, team.approver, "cards", f"{code} in another room", **elsewhere)
    await reply_to(team, team.approver, f"cards {code}", "direct message", **elsewhere)
    assert not any("report" in m.text for m in team.chat.posted if m.room == team.chat.other_room)


async def test_approvers_learn_of_a_card_in_a_senders_direct_messages(team):
    await team.start()
    report = team.file("report.csv")
    await team.sender.writes("!rm report.csv")
    code = await team.code_of(await team.next_card())
    told = [await team.hears(f"cards {code}") for _ in range(2)]
    assert {message.room for message in told} == {"direct-U1002", "direct-U1003"}
    await team.approver.writes(f"cards {code}")
    copy = await team.next_card()
    assert (copy.room, "rm report.csv" in copy.text) == ("direct-U1002", True)
    await direct_reply_to(team, team.approver, f"approve {code}", "Approved.")
    await team.hears("exit 0")
    assert not report.exists()


async def test_an_expired_card_is_tried_again_once_in_its_own_room_and_still_asks(team):
    other = team.chat.user(1)
    team.config["chats"][team.chat.name]["senders"] += [other]
    await team.start()
    report, card = await waiting_delete(team)
    code = await team.code_of(card)
    await reply_to(team, team.sender, f"retry {code}", "has not expired")
    await team.clock.advance(900)
    await team.shows(card, f"nobody decided in time. · To try again, send: retry {code}")
    assert f"retry {code}" in await team.approver.is_refused(card, "Approve")
    await reply_to(team, team.approver, f"approve {code}", f"retry {code}")
    await team.chat.mention(other, f"retry {code}")
    await team.hears("Only the person who asked")

    await direct_reply_to(team, team.approver, f"retry {code}", "Trying again")
    again = await team.next_card()
    assert (again.room, report.exists()) == (card.room, True)
    await reply_to(team, team.sender, f"retry {code}", "no expired card")
    await team.approver.clicks(again, "Approve")
    await team.hears("exit 0")
    assert not report.exists()


async def test_a_denied_card_is_not_offered_again(team):
    await team.start()
    await team.sender.mentions(run("rm README.md"))
    card = await team.next_card()
    await team.approver.clicks(card, "Deny")
    assert "retry" not in await team.second_approver.is_refused(card, "Approve")
    await reply_to(team, team.sender, f"retry {await team.code_of(card)}", "no expired card")
