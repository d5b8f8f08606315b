"""`sync` brings the owner's newer edits into a task's copy."""

import pytest


@pytest.mark.on_every_runner
async def test_sync_brings_in_the_owners_edits_and_gives_conflicts_to_the_agent(team):
    await team.with_git().start()
    await team.sender.mentions("!echo 'The task.' > README.md")
    await team.hears("On branch")
    team.file("README.md", "The owner.\n")
    team.file("new.txt")
    await team.sender.mentions("sync")
    assert "new.txt" in (await team.hears("conflicts in: README.md")).text
    assert "Resolve these" in team.prompts()
    await team.sender.mentions("!cat README.md")
    assert "The task." in (await team.hears("The owner.")).text
