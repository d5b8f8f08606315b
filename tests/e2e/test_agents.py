"""Every real agent behind the whole bridge, and what the chat is told when one cannot run."""

import shutil
import sys
from importlib import import_module

import pytest

from tests.adapters.agents.rig import write_files
from tests.team import eventually, say, task_of
from tests.tools import ROOT


@pytest.mark.parametrize("name", ["codex", "gemini", "qwen", "opencode"])
async def test_the_main_job_with_another_agent(team, name):
    rig = import_module(f"tests.adapters.agents.rigs.{name}").RIG(team.owner.account, team.project)
    async with rig.model():
        write_files(rig.home, rig.home_files())
        team.settings["agent"] = name
        team.config["agents"][name] = rig.table()
        await team.start()
        report = team.file("report.csv")
        script = (
            rig.run("imbridge-chat post Starting"),
            rig.run("rm report.csv"),
            rig.say("Gone."),
        )
        await team.sender.mentions(" ".join(script))
        await team.hears("Starting")
        card = await team.next_card()
        assert "rm report.csv" in card.text
        assert report.exists()
        await team.approver.clicks(card, "Approve")
        await team.hears("Gone.")
        assert not report.exists()


async def test_a_spare_agent_takes_the_next_task_and_is_replaced(team):
    team.config["limits"]["spare_agents"] = 1
    await team.with_claude().start()
    tasks = team.owner.home.tasks
    spare = (await eventually(lambda: list(tasks.glob("*/spare"))))[0].parent
    await team.sender.mentions(say("Ready."))
    assert task_of(await team.hears("Ready.")) == spare.name
    await eventually(lambda: list(tasks.glob("*/spare")))
    await team.stop()
    assert list(tasks.iterdir()) == [spare]
    assert team.processes() == []


async def test_a_session_that_is_gone_is_replaced_and_the_chat_is_told(team):
    await team.with_claude().start()
    await team.sender.mentions(say("First."))
    task = task_of(await team.hears("First."))
    await team.stop()
    shutil.rmtree(team.owner.home.tasks / task)
    await team.start()
    await team.sender.mentions(say("Second."))
    await team.hears("earlier session is gone")
    assert task_of(await team.hears("Second.")) == task


async def test_a_missing_agent_is_named(team):
    team.settings["agent"] = "claude"
    await team.start()
    await team.sender.mentions("hello")
    await team.hears("claude is not installed")


async def test_an_agent_that_is_not_logged_in_says_how_to_log_in(team):
    del team.with_claude().config["agents"]["claude"]["env"]["ANTHROPIC_API_KEY"]
    await team.start()
    await team.sender.mentions("hello")
    await team.hears("claude auth login")


async def test_a_model_error_reaches_the_chat(team):
    await team.with_claude().start()
    await team.sender.mentions("FAIL{400}")
    await team.hears("scripted failure 400")


@pytest.mark.parametrize(("opted_in", "sandbox"), [(False, "auto"), (True, "off")])
async def test_an_ungated_agent_needs_both_the_opt_in_and_the_sandbox(team, opted_in, sandbox):
    team.settings |= {"agent": "other", "sandbox": sandbox}
    command = [sys.executable, str(ROOT / "tests/fakes/acp_agent.py")]
    team.config["agents"]["other"] = {
        "adapter": "acp",
        "command": command,
        "allow_ungated": opted_in,
    }
    await team.start()
    await team.sender.mentions("hello")
    await team.hears("allow_ungated = true")
    assert team.processes() == []
