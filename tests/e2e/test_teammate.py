"""The agent acts back, through `imbridge-chat` in the sandbox."""

import asyncio
import re

import pytest

from tests.conversation import Hold, allow, direct_reply_to, last_prompt, reply_to
from tests.team import eventually, run, say, task_of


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


async def test_only_a_file_that_could_be_read_unasked_is_sent_unasked(team):
    team.file("send.sh", 'imbridge-chat send-file "$1"')
    allow(team, "sh", "send.sh")
    await team.start()
    (team.project / "link").symlink_to(team.owner.account / "diary.txt")
    (team.owner.account / "diary.txt").write_text("private")
    team.file(".env", "MODE=test")
    team.file("empty.txt", "")
    for script, expected in (
        ("imbridge-chat send-file link", "outside the workspace"),
        ("imbridge-chat send-file missing", "No such file"),
        ("imbridge-chat send-file .", "not a regular file"),
        ("imbridge-chat send-file empty.txt", "is empty"),
    ):
        team.file("send.sh", script)
        await direct_reply_to(team, team.sender, "!sh send.sh", expected)

    team.file("send.sh", "imbridge-chat send-file .env")
    await team.sender.writes("!sh send.sh")
    card = await team.next_card()
    assert ".env" in card.text
    await team.approver.clicks(card, "Deny")
    await team.hears("denied it")
    assert not files(team)


async def test_nothing_that_the_agent_says_decides_a_card(team):
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    code = await team.code_of(card)
    await reply_to(team, team.approver, f"!imbridge-chat approve {code}", "not one of the commands")
    await reply_to(team, team.approver, f"!imbridge-chat post 'approve {code}'", "Posted.")
    await reply_to(team, team.sender, "status", f"waiting for card {code}")
    assert report.exists()
    assert not team.audit("decision")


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


async def test_a_subtask_answers_in_the_chat_behind_the_same_gate(team):
    await team.with_claude().start()
    report = team.file("report.csv")
    team.file("job.txt", run("rm report.csv") + say("Child done."))
    team.file("start.sh", 'imbridge-chat subtask "$(cat job.txt)"')
    allow(team, "sh", "start.sh")
    await team.reload()
    parent = await reply_to(team, team.sender, run("sh start.sh") + say("Handed on."), "Handed on.")
    card = await team.next_card()
    assert "Subtask for" in card.text
    assert task_of(card) != task_of(parent)
    assert report.exists()
    await team.approver.clicks(card, "Approve")
    assert f"subtask {task_of(card)}" in (await team.hears(" · ")).text
    assert "Another agent hands you this subtask" in last_prompt(team)
    assert not report.exists()


async def test_subtasks_keep_to_the_owners_agents_and_depth(team):
    team.config["limits"]["subtask_depth"] = 2
    team.with_claude().settings["agents"] = ["shell"]
    team.file("deeper.sh", "imbridge-chat subtask sh deeper.sh")
    allow(team, "sh", "deeper.sh")
    await team.start()
    start = "!imbridge-chat subtask --agent {} sh deeper.sh"
    await direct_reply_to(team, team.sender, start.format("codex"), "are: claude, shell")
    await direct_reply_to(team, team.sender, start.format("shell"), "at most 2 deep")
    assert [record["origin"] for record in team.audit("request")].count("agent") == 2
    assert not team.rig.requests


async def test_stop_reaches_every_subtask_even_below_one_that_has_finished(team):
    hold = Hold(team)
    await team.start()
    inner = f"imbridge-chat wake 1h later; imbridge-chat subtask {hold.command}"
    await team.sender.writes(f"!imbridge-chat subtask '{inner}'")
    await hold.reached()
    await eventually(lambda: len(team.audit("turn")) == 2)
    await team.sender.writes("stop")
    await team.hears("was cancelled")
    assert re.search("Stopped by.*subtask", (await team.hears("Stopped by")).text, re.DOTALL)
    await direct_reply_to(team, team.sender, "schedules", "Nothing is scheduled")
