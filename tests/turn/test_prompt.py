"""What the agent is given with a request."""

import re
from pathlib import Path

from tests.conversation import direct_reply_to
from tests.team import say


async def test_the_agent_hears_of_the_commands_that_were_run_since_its_last_turn(team):
    await team.start()
    await direct_reply_to(team, team.sender, "!cat README.md", "A shop.")
    await direct_reply_to(team, team.sender, say("Seen."), "Seen.")
    assert "!cat README.md" in team.agent.prompts[-1]
    assert "A shop." in team.agent.prompts[-1]
    await direct_reply_to(team, team.sender, say("Again."), "Again.")
    assert "A shop." not in team.agent.prompts[-1]


def attached(team):
    return Path(re.search("Attached file: (.*)", team.agent.prompts[-1])[1])


async def test_no_name_leads_out_of_the_tasks_folder_or_replaces_another_file(team, monkeypatch):
    monkeypatch.setattr("imbridge.turn.open_requests._PATIENCE_SECONDS", 0)  # for a caption
    await team.start()
    names = ("../../README.md", "..\\..\\README.md", "..", "-rf $(id)\n.sh", "长" * 300 + ".txt")
    paths = []
    for name in names:
        await direct_reply_to(team, team.sender, "", "OK", file=(name, name.encode()))
        paths.append(attached(team))
    assert [path.read_text() for path in paths] == list(names)
    assert all(re.fullmatch(r"\w[\w.-]*", path.name) for path in paths)
    assert len({path.parent.parent for path in paths}) == 1
    assert paths[0].is_relative_to(team.owner.home.tasks)
