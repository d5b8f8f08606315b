"""Git is spared only while a copy is sure to be as it was made."""

import pytest

from imbridge.runner.workspace.copy import Copy
from tests.conversation import reply_to
from tests.team import run, say, task_of, tool


@pytest.fixture
def looks(monkeypatch):
    """The tasks in whose copy git has looked for changes."""
    tasks, quick_status = [], Copy.quick_status

    async def noted(copy):
        tasks.append(copy.task_folder.name)
        return await quick_status(copy)

    monkeypatch.setattr(Copy, "quick_status", noted)
    return tasks


async def test_a_copy_is_looked_at_from_the_first_call_that_could_write(team, looks):
    await team.with_git().start()
    task = task_of(await reply_to(team, team.sender, run("ls") + say("Hi"), "Hi"))
    assert task not in looks
    write = tool("Write", file_path="new.txt", content="new")
    assert "new.txt" in (await reply_to(team, team.sender, write + say("Done"), "Done")).text
    looks.clear()
    await reply_to(team, team.sender, say("Bye"), "Bye")
    assert task in looks


async def test_work_that_an_earlier_bridge_left_is_delivered_by_a_turn_that_only_talks(team):
    await team.with_git().start()
    task = task_of(await reply_to(team, team.sender, say("Hi"), "Hi"))
    await team.stop()
    (git_dir,) = team.owner.home.state.glob(f"*/{task}/*/.git")
    git_dir.with_name("left.txt").write_text("work")
    await team.start()
    assert "left.txt" in (await reply_to(team, team.sender, say("Bye"), "Bye")).text
