"""The agent acts back, through `imbridge-chat` in the sandbox."""

import asyncio

import pytest

from tests.conversation import Hold, reply_to
from tests.team import run, task_of


def files(team):
    return {message.text: message.file for message in team.chat.posted if message.file}


@pytest.mark.on_every_platform
async def test_the_agent_posts_sends_a_file_and_reads_the_thread_and_each_is_audited(team):
    team.settings["sandbox"] = "required"
    await team.with_claude().start()
    team.file("结果.txt", "42 orders")
    asked = await team.sender.mentions("remember the quokka")
    task = task_of(await team.hears("OK"))
    assert "imbridge-chat wake" in str(team.rig.requests[-1]["system"])

    acts = ("post '**Halfway** there'", "send-file 结果.txt", "thread | grep quokka")
    script = " && ".join(f"imbridge-chat {act}" for act in acts)
    answer = await reply_to(team, team.sender, run(script), "DONE", follows=asked)
    assert "remember the quokka" in answer.text
    update = await team.hears("Halfway there")
    assert (update.room, update.thread) == (answer.room, answer.thread)
    assert await team.chat.until(lambda: files(team)) == {"结果.txt": b"42 orders"}
    person = f"{team.chat.name}:{team.sender.id}"
    assert [(r["act"], r["task"], r["person"]) for r in team.audit("act")] == [
        (act, task, person) for act in ("post", "send-file", "thread")
    ]


async def test_the_tools_work_only_during_the_turn(team):
    hold = Hold(team)
    await team.start()
    await team.sender.writes(f"!{hold.command}")
    await hold.reached()
    [program] = team.owner.home.tasks.rglob("imbridge-chat")
    token_file = program.parent.parent / "token"
    token = token_file.read_bytes()

    async def posts(text):
        process = await asyncio.create_subprocess_exec(program, "post", text, env=team.owner.env)
        return await process.wait() == 0

    assert await posts("In time.")
    await hold.release()
    await team.hears("exit 0")
    assert not await posts("Too late.")

    await team.sender.writes(f"!{hold.command}")
    await hold.reached()
    token_file.write_bytes(token)
    assert not await posts("With the last turn's token.")
    await hold.release()
    assert [record["input"] for record in team.audit("act")] == [["In time."]]
