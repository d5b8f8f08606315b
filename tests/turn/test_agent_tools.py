"""The agent acts back, through `imbridge-chat`."""

import re
from unittest.mock import Mock

import pytest

from imbridge.runner.files import read_inside
from tests.conversation import Hold, allow, direct_reply_to, reply_to
from tests.team import eventually, run, say, task_of


def files(team):
    return {message.text: message.file for message in team.chat.posted if message.file}


@pytest.mark.on_every_runner
async def test_only_a_file_that_could_be_read_unasked_is_sent_unasked(team, monkeypatch):
    monkeypatch.setattr("imbridge.runner.files.read_inside", read := Mock(wraps=read_inside))
    team.file("send.sh", 'imbridge-chat send-file "$1"')
    allow(team, "sh", "send.sh")
    await team.start()
    (team.project / "link").symlink_to(team.owner.account / "diary.txt")
    (team.owner.account / "diary.txt").write_text("private")
    team.file(".env", "MODE=test")
    team.file("empty.txt", "")
    with (team.project / "sparse.bin").open("wb") as large:
        large.truncate(10**8)
    for script, expected in (
        ("imbridge-chat send-file link", "outside the workspace"),
        ("imbridge-chat send-file missing", "No such file"),
        ("imbridge-chat send-file .", "not a regular file"),
        ("imbridge-chat send-file empty.txt", "is empty"),
        ("imbridge-chat send-file sparse.bin", "is larger than"),
    ):
        team.file("send.sh", script)
        await direct_reply_to(team, team.sender, "!sh send.sh", expected)

    team.file("send.sh", "imbridge-chat send-file .env")
    await team.sender.writes("!sh send.sh")
    card = await team.next_card()
    read.assert_not_called()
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


@pytest.mark.on_every_runner
async def test_a_subtask_answers_in_the_chat_behind_the_same_gate(team):
    await team.start()
    report = team.file("report.csv")
    team.file("job.txt", run("rm report.csv") + say("Child done."))
    team.file("start.sh", 'imbridge-chat subtask "$(cat job.txt)"')
    allow(team, "sh", "start.sh")
    await team.reload()
    parent = await reply_to(team, team.sender, run("sh start.sh") + say("Handed on."), "Handed on.")
    card = await team.next_card()
    assert "Subtask for" in card.text
    assert team.task_behind(card) != task_of(parent)
    assert report.exists()
    await team.approver.clicks(card, "Approve")
    assert f"subtask {team.task_behind(card)}" in (await team.hears(" · ")).text
    assert "Another agent hands you this subtask" in team.agent.prompts[-1]
    assert not report.exists()


async def test_subtasks_keep_to_the_owners_agents_and_depth(team):
    team.config["limits"]["subtask_depth"] = 2
    team.settings["agents"] = ["shell"]
    team.file("deeper.sh", "imbridge-chat subtask sh deeper.sh")
    allow(team, "sh", "deeper.sh")
    await team.start()
    start = "!imbridge-chat subtask --agent {} sh deeper.sh"
    await direct_reply_to(team, team.sender, start.format("codex"), "are: scripted, shell")
    await direct_reply_to(team, team.sender, start.format("shell"), "at most 2 deep")
    assert [record["origin"] for record in team.audit("request")].count("agent") == 2
    assert not team.agent.prompts


async def test_a_subtask_in_another_project_keeps_to_rights_and_limits(team):
    others = {"cors": {}, "docs": {"level": "read-only"}, "vault": {"users": [team.approver.id]}}
    for name, settings in others.items():
        (folder := team.project.with_name(name)).mkdir()
        team.config["projects"][name] = team.settings | {"path": str(folder)} | settings
    await team.start()
    start = "!imbridge-chat subtask --project {} look"
    await direct_reply_to(team, team.sender, start.format("vault"), "are: shop, cors, docs.")
    await direct_reply_to(team, team.sender, start.format("Cors"), "OK")
    assert team.agent.prompts[-1].endswith(":\nlook")
    await team.sender.mentions(start.format("docs"))
    await team.approver.clicks(await team.next_card(), "Deny")
    await team.hears("denied it")
    assert [r["project"] for r in team.audit("request") if r["origin"] == "agent"] == ["cors"]


async def test_stop_reaches_every_subtask_even_below_one_that_has_finished(team):
    team.settings["agent"] = "shell"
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
