"""What people say to the bridge itself."""

import asyncio
import re

import pytest

from tests.conversation import Hold, card_to_read, direct_reply_to, last_prompt, reply_to
from tests.team import run, say, task_of


@pytest.mark.on_every_platform
async def test_commands_answer_in_any_case_with_no_model_while_every_slot_is_taken(team):
    team.config["limits"]["parallel_tasks"] = 1
    hold = Hold(team)
    await team.with_claude().start()
    await team.sender.writes(f"!{hold.command}")
    await hold.reached()
    for typed, expected in (
        ("HELP", "steer TEXT"),
        ("Status", ": working"),
        ("/tasks", f"working: {hold.command}"),
        ("usage?", "Today:"),
        ("WhoAmI", f"{team.chat.name}:{team.sender.id}"),
        ("状态？", "1 running"),
        ("停止！", "Stopped by"),
        ("/STOP", "Nothing is running."),
    ):
        await direct_reply_to(team, team.sender, typed, expected)
    assert not team.rig.requests


async def test_a_sentence_that_starts_with_a_command_goes_to_the_agent(team):
    await team.with_claude().start()
    for sentence in ("Stop the cart from rounding", "help me with this", "同意", "steer clear"):
        await direct_reply_to(team, team.sender, sentence, "OK")
        assert last_prompt(team).endswith(f"writes:\n{sentence}")
    await direct_reply_to(team, team.sender, "/stop the cart", "Write it as stop [TASK]")
    assert len(team.audit("request")) == 4


async def test_new_tasks_and_resume_move_between_sessions(team):
    await team.with_claude().start()
    first = task_of(await direct_reply_to(team, team.sender, "remember the quokka", "OK"))
    fresh = await direct_reply_to(team, team.sender, "new: RECALL{}", "RECALL")
    assert "quokka" not in fresh.text
    listed = await direct_reply_to(team, team.sender, "tasks", "resume TASK")
    assert f"{first} idle: remember the quokka" in listed.text
    assert task_of(fresh) in listed.text

    await direct_reply_to(team, team.approver, f"resume {first}", "There is no task")
    await direct_reply_to(team, team.sender, f"Resume {first.upper()}", "continues task")
    assert task_of(await direct_reply_to(team, team.sender, "RECALL{}", "quokka")) == first
    usage = await direct_reply_to(team, team.sender, "usage", "Today:")
    assert re.search(r"shop: <?\$[\d.]+, 360 tokens, turns: 3", usage.text)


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


async def test_a_word_without_a_code_decides_nothing_while_two_cards_wait(team):
    await team.with_claude().start()
    first, second = team.file("first.csv"), team.file("second.csv")
    await team.sender.mentions("!rm first.csv")
    await team.next_card()
    await team.second_approver.mentions(run("rm second.csv") + say("Removed."))
    card = await card_to_read(team, "second.csv")
    await reply_to(team, team.approver, "approve", "which card you mean")
    await reply_to(team, team.approver, "approve", "Removed.", follows=card)
    assert (first.exists(), second.exists()) == (True, False)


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
