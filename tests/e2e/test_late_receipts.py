"""A card can be decided from the moment that it is visible, and no sooner."""

import time

import pytest

from tests.team import eventually

pytestmark = pytest.mark.on_every_platform


async def bridge_has_read_all(team):
    """Another room's answer is not held up, and comes after all that was said before."""
    await team.second_approver.mentions("whoami", room=team.chat.other_room)
    await team.hears("an approver")


def decisions(team):
    return [(record["outcome"], record["by"]) for record in team.audit("decision")]


def by(user):
    return [f"{user.chat.name}:{user.id}"]


@pytest.mark.parametrize("way", ["click", "code"])
async def test_a_click_or_a_code_needs_no_receipt(team, way):
    await team.start()
    report = team.file("report.csv")
    with team.chat.holding_cards("receipt"):
        await team.sender.mentions("!rm report.csv")
        card = await team.next_card()
        if way == "click":
            await team.approver.clicks(card, "Approve")
        else:
            await team.approver.mentions(f"approve {await code_on(team, card)}")
        await eventually(lambda: not report.exists())
    await team.hears("exit 0")
    await team.shows(card, "Approved by")
    await team.chat.until(lambda: not card.buttons)


async def code_on(team, card):
    """DingTalk shows the code in a second message, which waits for the card's receipt."""
    if team.chat.name == "dingtalk":
        return card.first_buttons["Approve"].partition(".")[0]
    return await team.code_of(card)


@pytest.mark.parametrize("way", ["word", "reply"])
async def test_a_word_that_comes_before_the_receipt_decides(team, way):
    await team.start()
    report = team.file("report.csv")
    with team.chat.holding_cards("receipt"):
        asked = await team.sender.mentions("!rm report.csv")
        card = await team.next_card()
        in_its_thread = asked if asked.thread else None
        await team.approver.mentions("approve", follows=card if way == "reply" else in_its_thread)
        await bridge_has_read_all(team)
        await later_second()
    await team.hears("exit 0")
    assert not report.exists()
    assert decisions(team) == [("approved", by(team.approver))]


@pytest.mark.parametrize("way", ["words", "reply"])
async def test_an_answer_that_comes_before_the_receipt_answers(team, way):
    await team.start()
    with team.chat.holding_cards("receipt"):
        asked = await team.sender.mentions("!imbridge-chat ask 'Which name?'")
        card = await team.next_card()
        if way == "reply":  # by someone whom only the reply ties to the task
            await (person := team.approver).mentions("walrus", follows=card)
        else:
            await (person := team.sender).mentions("walrus", follows=asked)
        await bridge_has_read_all(team)
        await later_second()
    await team.hears("walrus")
    assert decisions(team) == [("answered", by(person))]


async def test_stop_does_not_wait_behind_a_word_that_waits_for_the_receipt(team):
    await team.start()
    with team.chat.holding_cards("receipt"):
        asked = await team.sender.mentions("!rm README.md")
        card = await team.next_card()
        await team.approver.mentions("approve", follows=card)
        await team.sender.mentions("stop", follows=asked)
        await eventually(lambda: decisions(team))
    await team.hears("No card is waiting")
    await team.shows(card, "Withdrawn")
    assert (team.project / "README.md").exists()


async def test_a_word_never_decides_a_card_that_is_refused(team):
    await team.start()
    with team.chat.holding_cards("request"):
        asked = await team.sender.mentions("!rm README.md")
        await team.chat.until(lambda: team.chat.cards_held)
        await team.approver.mentions("approve", follows=asked if asked.thread else None)
        await bridge_has_read_all(team)
        team.chat.fail("refuse", 2)  # and its plain form
    await team.hears("The command was not run")
    assert decisions(team) == [("failed", [])]
    assert (team.project / "README.md").exists()


async def test_a_word_from_before_the_card_appeared_decides_nothing(team):
    await team.start()
    with team.chat.holding_cards("request"):
        asked = await team.sender.mentions("!rm README.md")
        await team.chat.until(lambda: team.chat.cards_held)
        # DingTalk does not say when a card appeared, so there it counts from its request.
        age = 5 if team.chat.name == "dingtalk" else 0
        await team.approver.mentions("approve", follows=asked if asked.thread else None, age=age)
        await bridge_has_read_all(team)
        await later_second()
    await team.hears("which card you mean")
    assert not decisions(team)
    assert (team.project / "README.md").exists()


async def later_second():
    """Platforms date messages to the second, so what comes next must be clearly later."""
    then = int(time.time())
    await eventually(lambda: time.time() > then + 2)
