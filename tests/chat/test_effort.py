"""`effort`. What each real agent then sends to its model is tested with its adapter."""

from tests.conversation import direct_reply_to
from tests.team import say


async def test_the_effort_holds_in_the_task_and_in_the_next_and_the_context_stays(team):
    async def says(text, expected):
        return await direct_reply_to(team, team.sender, text, expected)

    await team.start()
    await says(f"the quokka {say('Noted.')}", "Noted.")
    await says("effort", "low, high")
    await says("effort ultra", "not one of the choices")
    await says("/effort HIGH", "the effort is high")
    await says("RECALL{}", "quokka")
    await says("status", "scripted (high)")
    await team.stop()
    await team.start()
    await says(f"new: {say('Fresh.')}", "Fresh.")
    await says("推理强度 默认", "the effort is default")
    await says(f"effort estimates please {say('Plain.')}", "Plain.")
    assert [each.launch.effort for each in team.agent.sessions] == [None, "high", "high", None]


async def test_an_agent_without_such_a_setting_says_so(team):
    team.settings["agent"] = "shell"
    await team.start()
    await direct_reply_to(team, team.sender, "effort high", "shell has no setting")
