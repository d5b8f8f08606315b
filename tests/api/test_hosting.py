"""`Bridge` and `Approvals` inside another program. `team` gives them a throwaway account."""

import asyncio
import json
import logging
import os
import re
import signal
import subprocess
import sys

import pytest

from imbridge.api import Approvals, Bridge, Denied, Problem
from imbridge.testing import FakeChat, ScriptedAgent
from tests.fakes.platforms import fake_chat
from tests.team import run, say
from tests.tools import ROOT


def hosted(team, name="one", project=None, **options):
    chat, agent = FakeChat(), ScriptedAgent()
    config = {
        "chats": {"own": {"senders": (chat.sender,), "approvers": {chat.approver}}},
        "projects": {
            "shop": {"path": "shop", "agent": "mine", "sandbox": "off", **(project or {})}
        },
    }
    options |= {"chats": {"own": chat.adapter}, "agents": {"mine": agent}, "room": chat.room}
    return Bridge(config, state=team.owner.account / name, **options), chat, agent


def globals_now():
    root = logging.getLogger()
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return handlers, root.level, [*root.handlers], {**os.environ}, os.getcwd(), asyncio.all_tasks()  # noqa: PTH109


async def test_two_run_side_by_side_and_leave_the_process_as_it_was(team, monkeypatch):
    monkeypatch.setenv("IMBRIDGE_LIMITS__PARALLEL_TASKS", "meant for the owner's own bridge")
    (one, one_chat, one_agent), (two, two_chat, _) = hosted(team), hosted(team, "two")
    before = globals_now()
    async with one, two:
        assert globals_now()[:-1] == before[:-1]
        results = [
            await (await b.submit(say(w), key="k")).result() for b, w in ((one, "1"), (two, "2"))
        ]
        await one.reload()
        await one_chat.mention(one_chat.sender, say("Still here."))
        await one_chat.message("Still here.")
        with pytest.raises(Problem, match="Another imbridge is running"):
            await hosted(team)[0].__aenter__()
    assert [result.answer for result in results] == ["1", "2"]
    assert (len(one_agent.prompts), one_chat.connections) == (2, 1)
    assert not any("Still here" in message.text for message in two_chat.posted)
    assert globals_now() == before


async def test_it_runs_from_a_file_with_the_hosts_agent(team):
    team.settings["agent"] = "mine"
    team.write_config()
    async with Bridge(team.owner.home.config_file, agents={"mine": ScriptedAgent()}) as bridge:
        task = await bridge.submit(say("Hello."), room=team.chat.room)
        assert (await task.result()).answer == "Hello."
        assert "memory" in (await team.cli("status")).stdout


async def test_mistakes_are_named_and_no_file_is_blamed(team):
    with pytest.raises(Problem, match=r"^The configuration has a mistake:\n  projects.shop.levl"):
        hosted(team, project={"levl": "trusted"})
    with pytest.raises(Problem, match="Give `state`"):
        Bridge({"chats": {"slack": {}}})
    with pytest.raises(Problem, match="has no chat"):
        Bridge({}, state="state")
    with pytest.raises(Problem, match="name of its own"):
        hosted(team, tools=[lambda: 1])


async def test_a_hosts_tool_is_gated_in_the_bridge(team):
    restarted = []

    async def restart(service, hard=False):
        """Restart a service."""
        restarted.append((service, hard))
        return {"restarted": service}

    def uptime():
        raise OSError("no such host")

    rules = [{"action": "allow", "tool": "uptime"}]
    bridge, chat, agent = hosted(team, project={"rules": rules}, tools=[restart, uptime])

    async def answer(command, label=None):
        task = await bridge.submit(run(f"imbridge-chat tool {command}"))
        if label:
            card = await chat.card("service = 'web'\nhard = False")
            await chat.click(chat.approver, card, label)
            await chat.until(lambda: not card.buttons)
        return (await task.result()).answer

    call = f"restart '{json.dumps({'service': 'web'})}'"
    async with bridge:
        assert "denied it" in await answer(call, "Deny")
        assert '{"restarted": "web"}' in await answer(call, "Approve")
        assert "no such host" in await answer("uptime")
        assert "missing a required argument" in await answer("restart")
        assert "one JSON object" in await answer("restart '[1]'")
        assert "are: restart, uptime" in await answer("eval")
    assert restarted == [("web", False)]
    assert "restart(service, hard=False) Restart a service." in agent.sessions[0].launch.brief


async def test_the_gate_alone_needs_no_project(team):
    chat = FakeChat()
    people = {"approvers": [chat.approver], "room": chat.room}
    async with Approvals(chat.adapter, **people) as gate:
        for word in ("help", "status", "tasks", "usage", "do some work"):
            posted = len(chat.posted)
            await chat.mention(chat.approver, word)
            await chat.until(lambda: len(chat.posted) > posted)  # noqa: B023
        asking = asyncio.create_task(gate.require("deploy"))
        await chat.click(chat.approver, await chat.card("deploy"), "Approve")
        assert (await asking).by == (f"chat:{chat.approver}",)

    async with Approvals(chat.adapter, **people, timeout=0.01) as gate:
        with pytest.raises(Denied, match="in time"):
            await gate.require("migrate")
    assert (team.owner.home.state / "approvals/audit.jsonl").read_text().count('"decision"') == 2


async def test_the_gate_alone_on_slack(team):
    async with fake_chat("slack") as slack:
        table = {"adapter": "slack", **slack.settings()}
        people = {"approvers": [slack.approver], "room": slack.room}
        with pytest.raises(Problem, match="bot_token"):
            await Approvals(table | {"bot_token": "xoxb-wrong"}, **people).__aenter__()
        async with Approvals(table, **people) as gate:
            asking = asyncio.create_task(gate.require("deploy", {"version": "1.4"}))
            card = await slack.card("version = '1.4'")
            assert card.pings == [slack.approver]
            await slack.click(slack.approver, card, "Approve")
            assert (await asking).by == (f"slack:{slack.approver}",)
        assert (card.buttons, slack.violations) == ({}, [])


def test_importing_it_loads_no_sdk_and_no_core():
    script = "import sys, imbridge.api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"adapters", "aiohttp", "pydantic", "sqlite3", "telegram", "slack_sdk", "nio", "acp"}
    assert heavy.isdisjoint(loaded)


async def test_the_first_example_of_the_manual_is_short_and_works(team, capsys):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)[1]
    assert len(example.splitlines()) <= 10
    await team.start()
    script = example.replace("slack:C01ABC", team.chat.room)
    running = asyncio.create_task(asyncio.to_thread(exec, script, {}))
    await team.approver.clicks(await team.next_card(), "Approve")
    await running
    assert "1.4" in capsys.readouterr().out
