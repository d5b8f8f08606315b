"""Seeing it work: the sign of receipt, the place in the queue, progress, and the answer."""

import re

import pytest

from tests.conversation import Hold, direct_reply_to
from tests.team import run, say, task_of, tool


def todos(*states):
    steps = zip(("Find the bug", "Fix it", "Test it"), states, strict=True)
    listed = [{"content": text, "activeForm": text, "status": state} for text, state in steps]
    return tool("TodoWrite", todos=listed)


@pytest.mark.parametrize("platform", ["telegram", "slack", "matrix"])
async def test_one_message_shows_step_plan_and_text_and_the_answer_is_another(team):
    hold = Hold(team)
    await team.with_claude().start()
    fix = tool("Write", file_path=str(team.project / "cart.py"), content="fixed")
    script = todos("completed", "in_progress", "pending"), say("It is the **cart**.")
    await team.sender.writes("".join((*script, run(hold.command), fix, say("All fixed."))))
    progress = await team.chat.message("Working on task")
    for shown in ("Bash: sh hold.sh", "✓ Find the bug", "▸ Fix it", "☐ Test it", "It is the cart."):
        await team.shows(progress, shown)
    task = task_of(progress)

    await hold.release()
    answer = await team.hears("All fixed.")
    assert re.search(rf"task {task} · [\d a-z]+ s · <?\$[\d.]+ · edited cart\.py", answer.text)
    await team.shows(progress, "Done in")
    assert team.chat.posted == [progress, answer]
    assert "cart" not in progress.text


async def test_a_step_stays_in_view_when_one_beside_it_ends(team):
    hold = Hold(team)
    await team.with_claude().start()
    reading = tool("Read", file_path=str(team.project / "README.md"))
    delegate = [
        tool("Agent", description="Part", prompt=script, subagent_type="general-purpose")
        for script in (run(hold.command), "WAIT{2}" + reading)
    ]
    await team.sender.writes(f"PAR{{{''.join(delegate)}}}" + say("Both done."))
    progress = await team.chat.message("Working on task")
    await team.shows(progress, "Bash: sh hold.sh")
    await hold.release()
    await team.hears("Both done.")


@pytest.mark.parametrize("platform", ["dingtalk"])
@pytest.mark.parametrize(("settings", "drafts"), [({}, 1), ({"progress_seconds": 0}, 0)])
async def test_on_dingtalk_progress_is_sparse_or_off(team, settings, drafts):
    team.config["chats"]["dingtalk"] |= settings
    hold = Hold(team)
    await team.start()
    await team.sender.writes(f"!{hold.command}; echo one; sleep 3; echo two")
    await hold.release()
    answer = await team.hears("two")
    progress = [message for message in team.chat.posted if message is not answer]
    assert len(progress) == drafts
    assert all(message.edits <= 1 for message in progress)


async def test_an_error_from_the_model_reaches_the_chat(team):
    await team.with_claude().start()
    await direct_reply_to(team, team.sender, "FAIL{400}", "could not finish")
