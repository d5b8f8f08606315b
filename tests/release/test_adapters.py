"""A chat adapter and an agent adapter that were written against release 0.1.0 still work."""

from tests.team import run


async def test_a_risky_call_waits_for_a_click(team):
    await team.sender.mentions(run("rm README.md"))
    card = await team.next_card()
    assert "rm README.md" in card.text
    assert "not an approver" in await team.sender.is_refused(card, "Approve")
    assert (team.project / "README.md").exists()

    await team.approver.clicks(card, "Approve")
    assert "Ahoy." in (await team.hears("status 0")).text
    assert not (team.project / "README.md").exists()
    await team.chat.until(lambda: not card.buttons)


async def test_a_question_is_answered(team):
    await team.sender.mentions("ASK{Which colour?}")
    await team.sender.clicks(await team.next_card(), "Blue")
    assert "Blue" in (await team.hears("Turn 1")).text


async def test_doctor_asks_the_chat(team):
    assert "The pinned chat is well." in (await team.cli("doctor")).stdout
