"""What reaches the chat of all that the agent says, and what follows a failure."""

import random

import pytest

from imbridge.text.masking import Masker
from imbridge.turn.thoughts import ThoughtFilter, without_thoughts
from tests.conversation import direct_reply_to
from tests.team import eventually, run, say, tool


async def answer_to(team, text, expected):
    return (await direct_reply_to(team, team.sender, text, expected)).text


async def test_every_message_arrives_in_order_and_without_thoughts(team):
    await team.start()
    script = say("<think>Secretly.</think>Two faults."), run("ls"), say("<think>Hm.</think>Above.")
    answer = await answer_to(team, "".join(script), "Above.")
    assert answer.split()[:3] == ["Two", "faults.", "Above."]
    assert "think" not in answer


async def test_many_remarks_go_in_a_file_and_findings_stay_in_the_answer(team):
    await team.start()
    remarks = [say(f"Now step {number}.") for number in range(8)]
    script = say("Found:\n- a leak"), *remarks, say("See above.")
    answer = await answer_to(team, "".join(script), "See above.")
    assert all(words in answer for words in ("a leak", "step 7", "messages.md"))
    assert "step 6" not in answer
    [content] = await eventually(lambda: [m.file for m in team.chat.posted if m.file])
    assert all(f"step {number}".encode() in content for number in range(8))


async def test_a_huge_answer_is_masked_only_as_a_file(team, monkeypatch):
    token, sizes, mask = "ghp_" + "a1B2" * 9, [], Masker.mask
    monkeypatch.setattr(Masker, "mask", lambda *both: sizes.append(len(both[1])) or mask(*both))
    text = "word " * 396 + f"{token} " + "word " * 100_000  # the start ends inside the token
    team.file("huge.md", text)
    await team.start()
    answer = await answer_to(team, tool("Read", file_path="huge.md"), "is in answer.md")
    assert (answer[:9], "ghp_" in answer) == ("DONE word", False)
    [content] = [message.file for message in team.chat.posted if message.file]
    assert content.decode().strip() == f"DONE {text}".replace(token, "[masked]").strip()
    assert max(sizes) < 100_000


@pytest.mark.parametrize("nothing", ["", " \n", "<think>I never get to the end"])
async def test_no_answer_is_not_called_done(team, nothing):
    await team.start()
    assert "Done" not in await answer_to(team, say(nothing), "without an answer. Ask it again")


async def test_what_was_said_before_a_crash_arrives_with_the_next_step(team):
    await team.start()
    answer = await answer_to(team, f"{say('Two faults.')} DIE", "The agent died.")
    assert "Two faults." in answer
    assert "Your next message starts the agent again" in answer
    await answer_to(team, say("Back."), "Back.")


@pytest.mark.parametrize("word", ["stop", "deny", "approve"])
async def test_people_hear_that_planning_has_ended_unless_they_accepted_the_plan(team, word):
    await team.start()
    await team.sender.writes("plan: PLAN{Rewrite it.}")
    code = await team.code_of(await team.next_card())
    await team.sender.writes(word if word == "stop" else f"{word} {code}")
    await eventually(lambda: team.audit("turn"))
    await answer_to(team, f"why? {say('Because.')}", "Because.")
    told = sum("the agent may edit files" in message.text for message in team.chat.posted)
    assert told == (word != "approve")
    assert "only if it was accepted" in team.agent.prompts[-1]


async def test_a_replaced_key_is_used_in_the_task_in_a_spare_and_in_an_idle_task(team):
    team.config["limits"]["spare_agents"] = 1
    agent = team.agent
    agent.key = "old"
    await team.start()
    await direct_reply_to(team, team.approver, "hello", "Bad key.")
    await answer_to(team, "hello", "Bad key.")
    await team.clock.advance(2)
    await eventually(lambda: sum(each.alive for each in agent.sessions) == 3)  # with the spare

    agent.key = "good"
    await answer_to(team, say("Same task."), "Same task.")
    await direct_reply_to(team, team.second_approver, say("New task."), "New task.")
    await direct_reply_to(team, team.approver, say("Idle task."), "Idle task.")

    running = [each for each in agent.sessions if each.alive]
    await answer_to(team, say("No restart."), "No restart.")
    assert all(each.alive for each in running)


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        ("\n<think>\nA </b> plan.\n</think>\n\nYes.", "Yes."),
        ("<thinking>a</thinking> <think>b</think>Yes.", "Yes."),
        ("The template opened it.\n</think>\n\nYes.", "Yes."),
        ("Strip `<think>` and `</think>`.", None),
        ("It prints:\n```\n<think>\nhm\n</think>\n```", None),
        ("It ends with:\n```\n</think>\n```", None),
    ],
)
def test_only_a_leading_thought_is_left_out(message, answer):
    assert without_thoughts(message) == (answer or message)


def test_progress_shows_no_thought_however_the_text_is_cut():
    text = "<think>a\n<b</think>One <think> tag.\n<t>\n\n<thinking>c</thinking>Two.\n"
    chance = random.Random(1)
    for _ in range(300):
        cuts = sorted(chance.choices(range(len(text)), k=chance.randrange(60)))
        pieces = (text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
        assert "".join(map(ThoughtFilter().feed, pieces)) == "One <think> tag.\n<t>\n\nTwo.\n"
