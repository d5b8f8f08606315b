"""The owner replaces the agent's key while the bridge runs."""

from tests.adapters.agents.rig import write_files
from tests.conversation import direct_reply_to
from tests.team import say


async def test_after_a_refusal_the_task_goes_on_with_the_new_key(team):
    def keep_key(key):
        settings = {"env": {"ANTHROPIC_API_KEY": key}}
        write_files(team.owner.account, {".claude/settings.json": settings})

    env = team.with_claude().config["agents"]["claude"]["env"]
    del env["ANTHROPIC_API_KEY"]
    env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    team.rig.refusal = lambda key, body: None if key == "new-key" else (401, "invalid x-api-key")
    keep_key("old-key")
    await team.start()
    await direct_reply_to(team, team.sender, f"the quokka {say('Never.')}", "needs to renew it")

    keep_key("new-key")
    await direct_reply_to(team, team.sender, "RECALL{}", "quokka")
