"""The owner's levels and rules."""

import pytest

from tests.team import run, say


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


async def test_what_is_always_approved_is_suggested_as_a_rule(team):
    team.file("Makefile", "check:\n\t@echo checked\n")
    await team.start()
    for _ in range(3):
        await team.sender.mentions("!make check")
        await team.approver.clicks(await team.next_card(), "Approve")
        await team.hears("checked")
    assert "make check" in (await team.cli("policy", "suggest")).stdout


async def test_a_denied_call_tells_the_agent_why_and_the_turn_goes_on(team):
    await team.start()
    await team.sender.mentions(run(f"cat {team.owner.home.config_file}") + say("I may not."))
    await team.hears("I may not.")
    (call,) = team.audit("call")
    assert call["verdict"] == "deny"
    assert call["reason"] in team.prompts()
    assert team.chat.settings()["token"] not in team.prompts()


@pytest.mark.parametrize(
    ("level", "unasked", "asked"),
    [
        ("read-only", "cat README.md", "touch new.txt"),
        ("standard", "touch new.txt", "make check"),
    ],
)
async def test_each_level_below_trusted_draws_its_line(team, level, unasked, asked):
    team.settings["level"] = level
    team.file("Makefile", "check:\n\t@true\n")
    await team.start()
    await team.sender.mentions(f"!{unasked}")
    await team.sender.mentions("!cat ~/.ssh/id_ed25519")
    await team.sender.mentions(f"!{asked}")
    assert asked in (await team.next_card()).text
    assert [call["verdict"] for call in team.audit("call")] == ["allow", "deny", "ask"]
