"""What people say to the bridge itself."""

import re

from tests.conversation import Hold, card_to_read, direct_reply_to, reply_to
from tests.team import run, say, task_of


async def test_commands_answer_in_any_case_with_no_model_while_every_slot_is_taken(team):
    team.config["limits"]["parallel_tasks"] = 1
    hold = Hold(team)
    await team.start()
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
    assert not team.agent.prompts


async def test_a_sentence_that_starts_with_a_command_goes_to_the_agent(team):
    await team.start()
    for sentence in ("Stop the cart from rounding", "help me with this", "同意", "steer clear"):
        await direct_reply_to(team, team.sender, sentence, "OK")
        assert team.agent.prompts[-1].endswith(f"writes:\n{sentence}")
    await direct_reply_to(team, team.sender, "/stop the cart", "Write it as stop [TASK]")
    assert len(team.audit("request")) == 4


async def test_new_tasks_and_resume_move_between_sessions(team):
    await team.start()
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


async def test_a_word_without_a_code_decides_nothing_while_two_cards_wait(team):
    await team.start()
    first, second = team.file("first.csv"), team.file("second.csv")
    await team.sender.mentions("!rm first.csv")
    await team.next_card()
    await team.second_approver.mentions(run("rm second.csv") + say("Removed."))
    card = await card_to_read(team, "second.csv")
    await reply_to(team, team.approver, "approve", "which card you mean")
    await reply_to(team, team.approver, "approve", "Removed.", follows=card)
    assert (first.exists(), second.exists()) == (True, False)
