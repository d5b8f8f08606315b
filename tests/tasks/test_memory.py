"""A bridge that runs for months keeps nothing in memory for the turns and tasks that are over."""

import gc
import json
import logging
from collections import Counter, OrderedDict, defaultdict, deque
from itertools import pairwise

import pytest

from tests.conversation import reply_to
from tests.team import run, say, tool

TASKS = 3  # between two counts
COLLECTIONS = (dict, list, set, deque, Counter, OrderedDict, defaultdict)
# What is remembered on purpose has a limit, which is lowered so that the first rounds reach it.
LIMITS = (
    "imbridge.approvals.approvals._REMEMBERED",
    "imbridge.chat.edits._REMEMBERED",
    "imbridge.chat.listener._REMEMBERED_EVENTS",
    "imbridge.fleet.hub.placement._MOST_CACHED",
    "imbridge.runner.local._MOST_IDLE",
)


async def one_task(team):
    """Its turns end in each of the usual ways."""
    sender, approver = team.sender, team.approver
    first = await sender.mentions(f"new: {say('Hello')}")
    await team.hears("Hello")
    await reply_to(team, sender, tool("Read", file_path="README.md"), "A shop", follows=first)
    await reply_to(team, sender, "FAIL{No luck}", "No luck", follows=first)
    for label in ("Approve", "Deny"):
        await sender.mentions(run("rm -f report.csv") + say("Decided"), follows=first)
        await approver.clicks(await team.next_card(), label)
        await team.hears("Decided")
    await sender.mentions(run("rm -f report.csv"), follows=first)
    await team.next_card()
    await sender.mentions("stop", follows=first)
    await team.settle()
    await team.clock.advance(60)


def live_objects(team):
    """By type, with the entries of collections, and without what the stand-ins have recorded."""
    chat, agent = team.chat, team.agent
    for record in (chat.posted, chat.seen, chat.notices, team._taken):
        record.clear()
    for record in (agent.sessions, agent.prompts, agent.received, agent.transcripts):
        record.clear()
    gc.collect()
    found = gc.get_objects()
    # The collector does not list a dict that holds only strings and numbers.
    dicts = {id(each): each for each in gc.get_referents(*found) if type(each) is dict}
    found += (each for each in dicts.values() if not gc.is_tracked(each))
    counts = Counter(type(each).__name__ for each in found)
    for each in found:
        if type(each) in COLLECTIONS and each:
            counts[f"{type(each).__name__} of {type(next(iter(each))).__name__}"] += len(each)
    # sqlite3 keeps weak references to as many as 200 cursors.
    del counts["ReferenceType"], counts["list of ReferenceType"]
    return counts


@pytest.mark.on_every_runner
async def test_nothing_is_kept_for_each_turn_or_task(team, monkeypatch, caplog):
    for limit in LIMITS:
        monkeypatch.setattr(limit, 2)
    # asyncio keeps up to 100 cancelled timers.
    monkeypatch.setattr("asyncio.base_events._MIN_SCHEDULED_TIMER_HANDLES", 0)
    monkeypatch.setattr("asyncio.base_events._MIN_CANCELLED_TIMER_HANDLES_FRACTION", 0)
    caplog.set_level(logging.ERROR)
    await team.start()
    counts = []  # as text, so that they are not counted themselves
    for _ in range(4):
        for _ in range(TASKS):
            await one_task(team)
        counts.append(json.dumps(live_objects(team)))
    steps = [b - a for a, b in pairwise(Counter(json.loads(each)) for each in counts)]
    # What a background job holds for a moment does not grow in every step.
    growth = steps[0] & steps[1] & steps[2]
    assert not {kind: more for kind, more in growth.items() if more >= TASKS}
