"""Which turn runs next, and how many run at once."""

import re
from dataclasses import replace

from imbridge.ports.chat import Quota
from imbridge.testing.chat import MemoryAdapter
from tests.conversation import Hold, direct_reply_to, reply_to
from tests.team import User, eventually, say


def work(name, seconds):
    """A request that keeps its slot for that long."""
    return say(name) + f"WAIT{{{seconds}}}"


def begun(team):
    """The name of each turn so far, in the order in which they began."""
    return [re.search(r"SAY{(.*?)}", prompt)[1] for prompt in team.agent.prompts]


async def play(team, turns, seconds):
    """Let that many turns run one after another, each for that long."""
    for number in range(turns):
        await team.agent.has_begun(number + 1)
        await team.clock.advance(seconds)


async def test_no_more_tasks_work_at_once_than_the_owner_allows(team):
    team.config["limits"]["parallel_tasks"] = 2
    await team.start()
    await team.sender.mentions(work("short", 60))
    await team.approver.mentions(work("long", 300))
    await team.second_approver.mentions(work("third", 60))
    await team.hears("Queued as number 1.")
    await team.agent.has_begun(2)
    states = [task["state"] for task in (await team.control("status"))["tasks"]]
    assert states == ["working", "working", "queued"]

    await team.clock.advance(60)
    await team.agent.has_begun(3)
    assert begun(team)[-1] == "third"
    assert len(team.audit("turn")) == 1
    await team.clock.advance(240)
    await team.settle()
    assert [turn["outcome"] for turn in team.audit("turn")] == ["answered"] * 3


async def test_a_task_with_more_to_do_keeps_its_slot_for_a_minute_and_then_gives_it_up(team):
    team.config["limits"]["parallel_tasks"] = 1
    await team.start()
    for name in ("a1", "a2", "a3"):
        await team.sender.mentions(work(name, 35))
    await team.approver.mentions(work("b1", 35))
    await play(team, turns=4, seconds=35)
    assert begun(team) == ["a1", "a2", "b1", "a3"]


async def test_tasks_with_long_turns_take_turns(team):
    team.config["limits"]["parallel_tasks"] = 1
    await team.start()
    for user, task in ((team.sender, "a"), (team.approver, "b"), (team.second_approver, "c")):
        for number in (1, 2):
            await user.mentions(work(f"{task}{number}", 65))
    await play(team, turns=6, seconds=65)
    assert begun(team) == ["a1", "b1", "c1", "a2", "b2", "c2"]


async def ask_for_plans(team, user, count):
    """Each in a task of its own, which then waits for its card."""
    for number in range(count):
        await user.mentions("PLAN{Rewrite it all}", room=f"room-{user.id}-{number}")
        await team.settle()


async def test_one_persons_cards_hold_up_only_that_person(team):
    team.config["limits"]["requests_per_minute"] = 100
    await team.start()
    await ask_for_plans(team, team.sender, 36)
    await team.hears("because 10 of your turns are waiting")
    assert len((await team.control("status"))["cards"]) == len(team.agent.prompts) == 10
    await direct_reply_to(team, team.approver, say("Not held up."), "Not held up.")

    await team.sender.clicks(await team.next_card(), "Deny")
    await team.agent.has_begun(12)
    await team.settle()
    assert len((await team.control("status"))["cards"]) == 10


async def test_a_busy_room_still_hears_why_a_persons_work_does_not_start(team, monkeypatch):
    team.config["limits"]["waiting_turns_per_person"] = 1
    abilities = replace(MemoryAdapter.abilities, group_quotas=(Quota(20, 3600),))
    monkeypatch.setattr(MemoryAdapter, "abilities", abilities)
    await team.start()
    for _ in range(11):  # past half of the quota, status is dropped
        await reply_to(team, team.approver, "whoami", "approver")
    await ask_for_plans(team, team.sender, 1)
    await reply_to(team, team.sender, "new: more", "because 1 of your turns")


async def test_near_the_limit_in_all_only_people_without_a_turn_get_one(team):
    crowd = [User(team.chat, team.chat.user(number)) for number in range(5)]
    team.config["chats"][team.chat.name]["senders"] = [user.id for user in crowd]
    team.config["limits"] |= {"waiting_turns": 6, "waiting_turns_per_person": 3}
    await team.start()
    for user in crowd:
        await ask_for_plans(team, user, 3)
    cards = [message.text for message in team.chat.posted if message.buttons]
    assert [sum(user.id in card for card in cards) for user in crowd] == [3, 1, 1, 1, 0]
    await team.hears("because 6 turns are waiting for people")

    await crowd[0].clicks(await team.next_card(), "Deny")
    await team.chat.until(
        lambda: any(m.buttons and crowd[4].id in m.text for m in team.chat.posted)
    )


async def test_messages_sent_mid_turn_are_told_their_place_and_run_in_order(team):
    hold = Hold(team)
    await team.start()
    await team.sender.writes(f"!{hold.command}")
    await hold.reached()
    await direct_reply_to(team, team.sender, "!echo second | tee -a log", "Queued as number 1")
    await direct_reply_to(team, team.sender, "!echo third | tee -a log", "Queued as number 2")
    assert not (team.project / "log").exists()
    await hold.release()
    await team.hears("third")
    assert (team.project / "log").read_text() == "second\nthird\n"


async def test_in_place_a_second_writer_waits_but_a_reader_does_not(team):
    team.settings["rules"] = [{"action": "allow", "command": "make build"}]
    team.file(
        "Makefile", "build:\n\t@touch began; until [ -e go ]; do sleep 0.05; done; echo built\n"
    )
    await team.start()
    await team.sender.mentions("!make build")
    await eventually((team.project / "began").exists)
    await team.approver.mentions("!touch second")
    await team.hears("Waiting for another task")
    await team.second_approver.mentions("!cat README.md")
    await team.hears("A shop.")
    assert not (team.project / "second").exists()
    team.file("go")
    await team.hears("exit 0")
    assert (team.project / "second").exists()


async def test_a_task_that_waits_for_a_click_gives_up_its_slot(team):
    team.config["limits"]["parallel_tasks"] = 1
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    await team.approver.mentions("!cat README.md")
    await team.hears("A shop.")
    assert card.buttons


async def test_a_request_is_marked_as_taken_and_one_without_a_slot_is_told_its_place(team):
    team.config["limits"]["parallel_tasks"] = 1
    hold = Hold(team)
    await team.start()
    first = await team.sender.mentions(f"!{hold.command}")
    await team.chat.until(lambda: first.id in team.chat.seen)
    await hold.reached()
    await team.approver.mentions("!echo next")
    await team.hears("Queued as number 1.")
    await team.second_approver.mentions("!echo last")
    await team.hears("Queued as number 2.")
    await hold.release()
    assert (await team.hears("next")).at < (await team.hears("last")).at
