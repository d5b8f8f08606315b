"""A turn's time limits, by a clock that the test moves."""

import pytest

from tests.team import eventually, run, say


async def test_a_turn_has_a_time_limit_to_which_a_waiting_card_does_not_count(team):
    team.config["limits"]["turn_seconds"] = 100
    await team.start()
    await team.sender.mentions(run("rm README.md") + "WAIT{500}" + say("Too late."))
    card = await team.next_card()
    await team.clock.advance(700)
    await team.hears("is still waiting")
    await team.approver.clicks(card, "Approve")
    await eventually(lambda: team.audit("outcome"))

    await team.clock.advance(50)
    assert not team.audit("turn")
    await team.clock.advance(50)
    await team.hears("reached its limit of 100 s")
    assert not any(session.alive for session in team.agent.sessions)


@pytest.mark.parametrize(
    ("limit", "first"), [("first_progress_seconds", ""), ("silence_seconds", say("Looking."))]
)
async def test_a_silent_agent_is_ended(team, limit, first):
    team.config["limits"][limit] = 100
    await team.start()
    await team.sender.mentions(first + "WAIT{600}" + say("Too late."))
    await team.agent.has_begun(1)
    await team.clock.advance(50)
    assert not team.audit("turn")
    await team.clock.advance(55)
    await team.hears("no sign of life for 100 s")
    assert not any(session.alive for session in team.agent.sessions)
    await team.sender.mentions(say("Back again."))
    await team.hears("Back again.")


async def test_an_agent_that_keeps_talking_is_not_silent(team):
    team.config["limits"] |= {"first_progress_seconds": 60, "silence_seconds": 60}
    await team.start()
    await team.sender.mentions((say("Looking.") + "WAIT{30}") * 5 + say("Found it."))
    await team.agent.has_begun(1)
    await team.clock.advance(200)
    await team.hears("Found it.")
    assert [turn["outcome"] for turn in team.audit("turn")] == ["answered"]
