"""Each task's record of events."""

import asyncio
import json
from contextlib import aclosing, closing

from imbridge.store import Store, events
from tests.conversation import Hold, allow, reply_to, waiting_delete
from tests.inprocess.chat import TOKEN
from tests.team import run, say, task_of, tool


async def shown(team, task):
    await team.settle()
    done = await team.cli("tasks", "show", task, "--json")
    return [json.loads(line) for line in done.stdout.splitlines()]


def last_task(team):
    return team.audit("request")[-1]["task"]


async def test_a_turn_is_recorded_from_its_request_to_its_cost(team):
    team.file("report.csv")
    await team.start()
    text = say("Looking.") + run("cat README.md") + run("rm report.csv") + say("Gone.")
    await team.sender.mentions(text)
    await team.approver.clicks(await team.next_card(), "Approve")
    task = task_of(await team.hears("Gone."))

    record = await shown(team, task)
    assert [(each["kind"], each["outcome"], each["text"]) for each in record] == [
        ("asked", "work", text),
        ("started", "", ""),
        ("said", "", "Looking."),
        ("called", "allow", "cat README.md"),
        ("returned", "ok", "A shop.\n"),
        ("called", "ask", "rm report.csv"),
        ("decided", "approved", ""),
        ("returned", "ok", ""),
        ("said", "", "Gone."),
        ("ended", "answered", ""),
    ]
    assert [each["number"] for each in record] == list(range(1, 11))
    assert (record[0]["person"], record[6]["person"]) == (team.sender.id, team.approver.id)
    assert {each["call"] for each in record[5:8]} == {team.audit("decision")[0]["call"]}
    assert (record[-1]["tokens"], record[-1]["cost_usd"]) == (120, 0.01)
    plain = (await team.cli("tasks", "show", task.upper())).stdout
    assert "called    Bash, ask\n      rm report.csv\n" in plain


async def test_a_question_and_its_answer_are_recorded(team):
    await team.start()
    await team.sender.writes(tool("Ask", text="Which?", options=["Red", "Blue"], multiple=False))
    await team.sender.clicks(await team.next_card(), "Blue")
    record = await shown(team, task_of(await team.hears("DONE Blue")))
    assert [(each["kind"], each["text"]) for each in record[2:4]] == [
        ("proposed", "Which?"),
        ("decided", "Blue"),
    ]
    assert {each["private_to"] for each in record} == {f"memory:{team.sender.id}"}


async def test_secrets_are_masked_even_where_the_text_is_cut(team):
    team.file("out.txt", TOKEN + "y" * 3990)
    await team.start()
    await team.sender.mentions(f"{TOKEN} {run('cat out.txt')}" + say(f"{'x' * 15_990} {TOKEN} end"))
    await team.settle()
    record = await shown(team, last_task(team))
    assert max(len(each["text"]) for each in record) == 16_001
    assert record[0]["text"].startswith("[masked] ")
    assert TOKEN[:8] not in str(record)
    assert TOKEN[-8:] not in str(record)


async def test_only_the_latest_events_are_kept_and_they_go_with_their_task(team, monkeypatch):
    monkeypatch.setattr(events, "MOST_EVENTS", 5)
    await team.start()
    task = task_of(await reply_to(team, team.sender, run("ls") * 3, "DONE"))
    assert [each["number"] for each in await shown(team, task)] == [6, 7, 8, 9, 10]
    with closing(Store(team.owner.home)) as store:
        store.tasks.delete(task)
        assert not store.run("SELECT 1 FROM events UNION SELECT 1 FROM speakers")
    assert "There is no task" in (await team.cli("tasks", "show", task)).stderr


async def test_every_request_ends_even_if_it_never_ran(team):
    await team.start()
    await waiting_delete(team)
    await team.sender.mentions("!ls")
    await reply_to(team, team.sender, "stop", "Stopped by")
    record = await shown(team, last_task(team))
    asked = [each["request"] for each in record if each["kind"] == "asked"]
    ends = {each["request"]: each["outcome"] for each in record if each["kind"] == "ended"}
    assert [ends[request] for request in asked] == ["stopped", "dropped"]


async def test_a_follower_gets_each_event_once(team):
    hold = Hold(team)
    allow(team, "ls")
    await team.start()
    await team.sender.mentions(run(hold.command) + run("ls"))
    await hold.reached()

    async def follow():
        numbers = []
        async with aclosing(team._bridge._store.events.follow(last_task(team), 1)) as stream:
            async for event in stream:
                numbers.append(event.number)
                if event.kind == "ended":
                    return numbers
        return None

    numbers, _ = await asyncio.gather(follow(), hold.release())
    assert numbers == list(range(2, 9))
