"""The progress message, and how it ends."""

from tests.conversation import direct_reply_to
from tests.team import say


async def test_a_turn_that_fails_says_so_and_its_progress_does_not_claim_success(team):
    await team.start()
    await team.sender.writes(say("Looking.") + "WAIT{60}FAIL{The model is overloaded.}")
    await team.agent.has_begun(1)
    await team.clock.advance(10)
    progress = await team.chat.message("Working on task")
    await team.clock.advance(50)
    await team.hears("The model is overloaded.")
    await team.shows(progress, "Ended after")
    await direct_reply_to(team, team.sender, "status", "idle")
