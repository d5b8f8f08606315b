"""Who may decide a card, and how many it takes."""

import asyncio


async def test_a_rule_can_need_two_people_other_than_the_requester(team):
    third = team.chat.user(1)
    team.config["chats"][team.chat.name]["approvers"] += [third]
    team.settings["rules"] = [{"command": "rm", "approvals": 2, "exclude_requester": True}]
    await team.start()
    report = team.file("report.csv")
    await team.approver.mentions("!rm report.csv")
    card = await team.next_card()
    assert "0 of 2" in card.text

    assert "whoever asked" in await team.approver.is_refused(card, "Approve")
    await team.second_approver.clicks(card, "Approve")
    await team.shows(card, "1 of 2")
    await team.chat.until(lambda: any("Counted" in text for _, text in team.chat.notices))
    assert "already" in await team.second_approver.is_refused(card, "Approve")
    assert report.exists()

    await team.chat.click(third, card, "Approve")
    await team.hears("exit 0")
    assert not report.exists()
    assert team.audit("decision")[0]["by"] == ["memory:U1003", f"memory:{third}"]


async def test_a_rule_can_name_its_approvers(team):
    team.settings["rules"] = [{"command": "rm", "approvers": [team.second_approver.id]}]
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    assert "other approvers" in await team.approver.is_refused(card, "Approve")
    assert report.exists()
    await team.second_approver.clicks(card, "Approve")
    await team.hears("exit 0")
    assert not report.exists()


async def test_an_approver_who_may_not_use_the_project_cannot_decide(team):
    team.settings["users"] = [team.sender.id, team.approver.id]
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    assert "may not use" in await team.second_approver.is_refused(card, "Approve")
    typed = f"approve {await team.code_of(card)}"
    await team.second_approver.mentions(typed, room=team.chat.other_room)
    await team.hears("may not use")
    assert report.exists()
    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")


async def test_a_click_decides_only_the_call_on_its_card(team):
    await team.start()
    first, second = team.file("first.csv"), team.file("second.csv")
    await team.sender.mentions("!rm first.csv")
    waiting = await team.next_card()
    await team.second_approver.mentions("!rm second.csv")
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("exit 0")
    assert (first.exists(), second.exists()) == (True, False)
    assert "Approved" not in waiting.text


async def test_clicks_that_race_each_other_and_a_stop_settle_one_way(team):
    team.file("count.sh", "echo ran >> tally")
    await team.start()
    await team.sender.mentions("!sh count.sh")
    card = await team.next_card()
    await asyncio.gather(
        team.sender.mentions("stop"),
        team.approver.clicks(card, "Approve"),
        team.second_approver.clicks(card, "Approve"),
    )
    await team.hears("Stopped by")
    await team.shows(card, "Withdrawn")
    assert [decision["outcome"] for decision in team.audit("decision")] == ["withdrawn"]
    assert not (team.project / "tally").exists()


async def test_a_made_up_button_decides_nothing(team):
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    code, real = await team.code_of(card), card.first_buttons["Approve"]
    for token in (f"{code}..approve", code, "é", real.replace("approve", "grant"), f"{real}x"):
        card.first_buttons["Made up"] = token
        assert await team.approver.is_refused(card, "Made up")
    assert report.exists()
    assert team.audit("decision") == []
