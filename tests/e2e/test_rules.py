"""The owner's levels and rules, and the grants that approvers give."""

import pytest

from tests.team import run, say, tool


async def test_rules_allow_ask_and_deny_and_the_strictest_wins(team):
    team.settings["rules"] = [
        {"action": "allow", "command": "rm"},
        {"action": "deny", "path": "ledger.csv"},
        {"action": "ask", "command": "cat README.md"},
    ]
    await team.start()
    scratch, ledger = team.file("scratch.csv"), team.file("ledger.csv")

    await team.sender.mentions("!rm scratch.csv")
    await team.hears("exit 0")
    await team.sender.mentions("!rm ledger.csv")
    await team.hears("denied by the owner's rule")
    await team.sender.mentions("!cat README.md")
    card = await team.next_card()
    assert "owner's rule" in card.text
    assert list(card.buttons) == ["Approve", "Deny"]
    assert (scratch.exists(), ledger.exists()) == (False, True)


async def test_a_rule_can_need_two_people_other_than_the_requester(team):
    third = team.chat.user(1)
    team.config["chats"]["telegram"]["approvers"] += [third]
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
    assert team.audit("decision")[0]["by"] == ["telegram:1003", f"telegram:{third}"]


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


@pytest.mark.parametrize(
    ("level", "unasked", "asked"),
    [
        ("read-only", "cat README.md", "touch new.txt"),
        ("standard", "touch new.txt", "make check"),
        ("trusted", "make check", "rm README.md"),
    ],
)
async def test_each_level_draws_its_line(team, level, unasked, asked):
    team.settings["level"] = level
    team.file("Makefile", "check:\n\t@true\n")
    await team.start()
    await team.sender.mentions(f"!{unasked}")
    await team.sender.mentions("!cat ~/.ssh/id_ed25519")
    await team.sender.mentions(f"!{asked}")
    assert asked in (await team.next_card()).text
    assert [call["verdict"] for call in team.audit("call")] == ["allow", "deny", "ask"]


async def test_a_grant_covers_one_prefix_for_one_person_in_one_task(team):
    team.file("Makefile", "check:\n\t@echo checked\nship:\n\t@echo shipped\n")
    await team.start()
    asked = await team.sender.writes("!make check")
    card = await team.next_card()
    assert "covers `make check`" in card.text
    await team.approver.clicks(card, "Allow for this task")
    await team.hears("checked")
    await team.sender.writes("!make check")
    await team.hears("checked")
    await team.sender.writes("grants")
    await team.hears("make check for")

    for text in ("!make ship", "!make check; rm README.md"):
        await team.sender.writes(text)
        await team.approver.clicks(await team.next_card(), "Deny")
        await team.hears("denied it")
    await team.sender.writes("revoke")
    await team.hears("Revoked: make check")
    await team.sender.writes("!make check")
    assert (await team.next_card()).room == asked.room


async def test_a_grant_is_not_for_other_people_or_other_tasks(team):
    team.file("Makefile", "check:\n\t@echo checked\n")
    await team.start()
    asked = await team.sender.mentions("!make check")
    await team.approver.clicks(await team.next_card(), "Allow for this task")
    await team.hears("checked")
    await team.second_approver.mentions("!make check", follows=asked)
    await team.approver.clicks(await team.next_card(), "Deny")
    await team.sender.mentions("!make check", room=team.chat.other_room)
    assert (await team.next_card()).room == team.chat.other_room


async def test_a_grant_outlives_a_restart_and_so_does_its_end(team):
    team.file("Makefile", "check:\n\t@echo checked\n")
    await team.start()
    await team.sender.writes("!make check")
    await team.approver.clicks(await team.next_card(), "Allow for this task")
    await team.hears("checked")
    await team.stop()
    await team.start()
    await team.sender.writes("!make check")
    await team.hears("checked")
    await team.sender.writes("revoke")
    await team.hears("Revoked: make check")
    await team.stop()
    await team.start()
    await team.sender.writes("!make check")
    assert "make check" in (await team.next_card()).text


async def test_at_trusted_a_task_tidies_up_after_itself(team):
    team.settings["level"] = "trusted"
    await team.start()
    made = "mkdir out && touch out/a b && mv README.md moved && python3 -c 'print(6 * 7)' > /tmp/n"
    await team.sender.writes(f"!{made} && cat /tmp/n")
    await team.hears("42")
    await team.sender.writes("!rm -r out b && echo tidied$?")
    await team.hears("tidied0")
    assert [path.name for path in team.project.iterdir()] == ["moved"]
    team.file("b")  # the owner's, this time
    for name in ("moved", "b"):
        await team.sender.writes(f"!rm {name}")
        await team.approver.clicks(await team.next_card(), "Deny")
        await team.hears("denied it")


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


async def test_a_grant_expires(team):
    team.config["approvals"]["grant_seconds"] = 0.2
    team.file("Makefile", "check:\n\t@sleep 0.3; echo checked\n")
    await team.start()
    await team.sender.mentions("!make check")
    await team.approver.clicks(await team.next_card(), "Allow for this task")
    await team.hears("checked")
    await team.sender.mentions("!make check")
    assert "make check" in (await team.next_card()).text


async def test_a_grant_cannot_be_typed_where_the_card_offers_none(team):
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    assert "Allow for this task" not in card.buttons
    await team.approver.mentions(f"allow {await team.code_of(card)}")
    await team.hears("does not offer")
    assert report.exists()


async def test_what_is_always_approved_is_suggested_as_a_rule(team):
    team.file("Makefile", "check:\n\t@echo checked\n")
    await team.start()
    for _ in range(3):
        await team.sender.mentions("!make check")
        await team.approver.clicks(await team.next_card(), "Approve")
        await team.hears("checked")
    assert "make check" in (await team.cli("policy", "suggest")).stdout


async def test_an_edit_that_needs_a_card_shows_its_diff(team):
    team.settings["level"] = "read-only"
    await team.with_claude().start()
    readme = team.project / "README.md"
    edit = tool("Edit", file_path=str(readme), old_string="A shop.", new_string="A bakery.")
    await team.sender.mentions(tool("Read", file_path=str(readme)) + edit + say("Renamed."))
    card = await team.next_card()
    assert "-A shop.\n+A bakery." in card.text
    await team.approver.clicks(card, "Approve")
    await team.hears("Renamed.")
    assert readme.read_text() == "A bakery.\n"


async def test_a_denied_call_tells_the_agent_why_and_the_turn_goes_on(team):
    await team.with_claude().start()
    await team.sender.mentions(run(f"cat {team.owner.home.config_file}") + say("I may not."))
    await team.hears("I may not.")
    (call,) = team.audit("call")
    assert call["verdict"] == "deny"
    assert call["reason"] in team.prompts()
    assert team.chat.settings()["token"] not in team.prompts()
