"""Spare agents, and what the bridge imports before it needs one."""

import subprocess
import sys

from tests.team import eventually, say


def alive(team):
    return sum(each.alive for each in team.agent.sessions)


async def test_an_idle_bridge_ends_its_spare_agent_and_the_next_task_brings_one_back(team):
    team.config["limits"] |= {"spare_agents": 1, "spare_idle_seconds": 100}
    await team.start()
    await team.clock.advance(2)
    await eventually(lambda: alive(team) == 1)
    (spare,) = team.owner.home.tasks.iterdir()

    while alive(team):
        await team.clock.advance(60)
    await team.clock.advance(200)
    assert len(team.agent.sessions) == 1

    await team.sender.mentions(say("Awake."))
    assert spare.name in (await team.hears("Awake.")).text
    await team.clock.advance(2)
    await eventually(lambda: alive(team) == 2)


def test_connecting_imports_no_runtime_and_no_feature_that_is_off():
    code = "import sys, imbridge.cli.connect, imbridge.bridge.bridge; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unwanted = (
        *("imbridge.runner.runtime", "imbridge.runner.contained", "imbridge.runner.screen"),
        *("imbridge.policy.assess", "imbridge.console", "imbridge.fleet", "imbridge.programs"),
        *("imbridge.tray", "imbridge.voice", "adapters", "markdown_it", "yarl"),
    )
    assert not [name for name in modules if name.startswith(unwanted)]
