"""Copies of a card whose receipt was lost, and a clock that is set back."""

from dataclasses import replace

import pytest

from tests.conversation import stored
from tests.team import eventually


async def two_copies(team):
    await team.start()
    team.chat.fail("drop")
    await team.sender.mentions("!rm README.md")
    stray, known = await team.next_card(), await team.next_card()
    await stored(team, "README.md", "the bridge was restarted")
    return stray, known


@pytest.mark.parametrize("restart", [False, True])
async def test_a_stray_copy_shows_the_decision_on_its_first_click(team, restart):
    stray, known = await two_copies(team)
    await team.approver.clicks(known, "Deny")
    await team.hears("not run")
    if restart:
        await team.stop()
        await team.start()
    assert "expired" in await team.sender.is_refused(stray, "Approve")
    await team.settle()
    assert stray.buttons

    await team.approver.clicks(stray, "Approve")
    await team.shows(stray, "Denied by")
    assert (stray.text, stray.buttons) == (known.text, {})
    assert (team.project / "README.md").exists()


async def test_a_wrong_code_with_the_right_nonce_does_not_end_a_card_that_waits(team):
    stray, _ = await two_copies(team)
    forged = replace(stray, first_buttons={"Deny": f"X{stray.buttons['Deny']}"})
    assert "expired" in await team.approver.is_refused(forged, "Deny")
    await team.settle()
    assert stray.buttons


async def test_nothing_is_kept_of_a_card_that_arrived_at_the_first_try(team):
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    await team.settle()
    await team.approver.clicks(card, "Deny")
    await team.hears("not run")
    await team.settle()
    await team.approver.clicks(card, "Approve")
    await team.settle()
    assert card.edits == 1


async def test_a_clock_that_is_set_back_does_not_prolong_a_card(team):
    team.config["approvals"]["timeout_seconds"] = 100
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    await team.settle()
    team.clock.jump(-86_400)
    await team.clock.advance(105)
    await eventually(lambda: "Expired" in card.text, deadline=10)
