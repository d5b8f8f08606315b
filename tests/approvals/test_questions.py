"""The agent's questions."""

from tests.team import tool


async def test_a_question_that_nobody_answers_expires_and_the_agent_goes_on(team):
    team.config["approvals"]["timeout_seconds"] = 60
    await team.start()
    await team.sender.writes(
        tool("Ask", text="Which ones?", options=["Red", "Green"], multiple=True)
    )
    card = await team.next_card()
    assert "To choose several" in card.text
    await team.clock.advance(60)
    await team.hears("Nobody answered")
    await team.shows(card, "Expired")
