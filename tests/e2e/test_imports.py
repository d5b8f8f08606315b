"""What a bridge imports decides how soon it connects, and how much memory it takes."""

import re
import sys

from tests.team import eventually, run, say

NOT_CONFIGURED = (
    *("imbridge.console", "imbridge.fleet", "imbridge.programs", "imbridge.tray", "imbridge.voice"),
    *("imbridge.wizard", "imbridge.doctor", "imbridge.runner.screen", "imbridge.runner.contained"),
    *("imbridge.runner.workspace.copy", "imbridge.runner.workspace.pushing"),
    *("imbridge.runner.sandbox.egress", "adapters.forges", "adapters.chats.slack"),
    *("aiohttp.web", "cryptography.utils", "keyring", "prompt_toolkit", "rich.console"),
    *("acp", "jinja2", "nats", "pexpect", "pydantic_settings", "slack_sdk", "tomlkit"),
)


def imported(team):
    return set(re.findall(r"^import time:.*\| +([\w.]+)$", team.log, re.MULTILINE))


async def test_an_idle_bridge_has_imported_what_a_turn_needs_and_no_other_feature(team):
    team.prefix = [sys.executable, "-X", "importtime"]
    team.with_claude().config["limits"]["spare_agents"] = 1
    await team.start()
    await eventually(lambda: any("claude" in each.name() for each in team.processes()))
    await eventually(lambda: "markdown_it" in imported(team))
    idle = imported(team)
    assert not [name for name in idle for off in NOT_CONFIGURED if f"{name}.".startswith(f"{off}.")]

    team.file("report.csv")
    await team.sender.mentions(f"{run('rm report.csv')} {say('**Gone.**')}")
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("Gone.")
    assert imported(team) - idle <= {"encodings.utf_16_le"}  # imports hold up the event loop
