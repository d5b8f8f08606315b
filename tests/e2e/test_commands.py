"""What people say to the bridge itself."""

import asyncio
import re

import pytest

from tests.conversation import card_to_read, direct_reply_to, reply_to
from tests.team import run, say


async def test_compact_shortens_the_context_of_an_agent_that_can(team):
    team.settings["agents"] = ["shell"]
    await team.with_claude().start()
    await direct_reply_to(team, team.sender, "compact", "no task here yet")
    await direct_reply_to(team, team.sender, "remember the quokka", "OK")
    await direct_reply_to(team, team.sender, "compact", "context is shorter")
    assert "quokka" not in (await direct_reply_to(team, team.sender, "RECALL{}", "RECALL")).text

    await direct_reply_to(team, team.sender, "agent shell", "new task with shell")
    await direct_reply_to(team, team.sender, "hello", "only a shell")
    await direct_reply_to(team, team.sender, "!echo quokka", "quokka")
    await direct_reply_to(team, team.sender, "compact", "cannot compact")


async def test_only_an_agent_or_model_that_the_owner_lists_can_be_chosen(team):
    team.with_claude().config["agents"]["claude"]["models"] = ["claude-small"]
    await team.start()
    await direct_reply_to(team, team.sender, "agent codex", "not one of the choices")
    await direct_reply_to(team, team.sender, "model claude-huge", "not one of the choices")
    await direct_reply_to(team, team.sender, "model", "switches to: claude-small")
    await direct_reply_to(team, team.sender, "model Claude-Small", "From your next message")
    await direct_reply_to(team, team.sender, say("Small."), "Small.")
    assert team.rig.requests[-1]["model"] == "claude-small"


@pytest.mark.on_every_platform
async def test_a_card_is_decided_by_a_mention_with_one_word_and_stop_still_works(team):
    await team.start()
    files = [team.file(f"{name}.csv") for name in ("first", "second", "third")]

    async def waiting(file):
        asked = await team.sender.mentions(f"!rm {file.name}")
        card = await card_to_read(team, file.name)
        return asked, card, await team.code_of(card)

    _, card, _ = await waiting(files[0])
    await reply_to(team, team.sender, "允许", "not an approver", follows=card)
    await reply_to(team, team.approver, "允许。", "exit 0", follows=card)

    _, card, code = await waiting(files[1])
    await reply_to(team, team.approver, f"拒绝　{code.upper()}，还要用。", "还要用")

    asked, card, _ = await waiting(files[2])
    await reply_to(team, team.sender, "/stop", "Stopped by", follows=asked)
    await team.shows(card, "Withdrawn")
    assert [file.exists() for file in files] == [False, True, True]


async def test_an_approver_continues_one_of_the_owners_terminal_sessions(team):
    await team.with_claude().start()
    await direct_reply_to(team, team.approver, "sessions", "no terminal sessions")
    agent = team.rig.table()
    terminal = await asyncio.create_subprocess_exec(
        *agent["command"],
        "--print",
        "remember the quokka",
        cwd=team.project,
        env=team.owner.env | agent["env"],
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
    )
    assert await terminal.wait() == 0
    [transcript] = team.owner.account.glob(".claude/projects/*/*.jsonl")
    original = transcript.read_bytes()

    listed = await direct_reply_to(team, team.approver, "sessions", "remember the quokka")
    command = re.search(r"session [0-9a-f]{6}", listed.text)[0]
    for typed in ("sessions", command):
        await direct_reply_to(team, team.sender, typed, "Only an approver")
    await direct_reply_to(team, team.approver, command, "continues task")
    recalled = await direct_reply_to(team, team.approver, "RECALL{}", "RECALL")
    assert "quokka" in recalled.text
    await team.approver.writes(run("rm README.md"))
    assert "rm README.md" in (await team.next_card()).text
    assert transcript.read_bytes() == original
