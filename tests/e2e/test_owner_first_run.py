"""From an empty home to a first approved call, at a real terminal and as an ordinary user."""

import re
import stat

import pytest

from imbridge.common.codes import PAIRING_CODE
from tests.fakes.telegram import TOKEN
from tests.owner import Terminal, unprivileged
from tests.team import run, say, task_of
from tests.tools import agent_cli

CTRL_C = "\x03"
QUESTIONS = {
    "slack": {"bot_token": "Bot User OAuth Token", "app_token": "App-level token"},
    "telegram": {"token": "Bot token"},
    "dingtalk": {"client_id": "Client ID", "client_secret": "Client Secret"},
    "discord": {"token": "Bot token"},
    "feishu": {"app_id": "App ID, which", "app_secret": "app's App Secret"},
    "matrix": {"api_url": "Address of the homeserver", "access_token": "Access token"},
}


@pytest.fixture
def account(team):
    """It has a repository and Claude Code, and nothing of imbridge's."""
    owner = team.owner
    team.file("report.csv")
    team.with_git()
    (owner.account / ".gitconfig").unlink()
    (owner.bin / "claude").symlink_to(agent_cli("claude"))
    del owner.env["IMBRIDGE_HOME"]
    owner.env |= team.rig.table()["env"]
    assert list(owner.account.iterdir()) == [team.project]
    return owner.account


async def begin_wizard(terminal, chat):
    """At level `standard`, where a delete needs a card."""
    elsewhere = "" if "api_url" in QUESTIONS[chat.name] else f"--set api_url={chat.url}"
    terminal.type(f"imbridge init {elsewhere}\n")
    await terminal.answers("Folder of the project")
    await terminal.shows("Found on PATH: claude")
    await terminal.answers("Agent")
    await terminal.shows("work that stays in a task's sandbox needs no card")
    await terminal.answers("Level", "standard")
    await terminal.answers("Chat", chat.name.title())


@pytest.mark.on_every_platform(always=True)
async def test_from_an_empty_home_to_a_first_approved_call(team, account, tmp_path):
    chat, prefix = team.chat, unprivileged(tmp_path)
    with Terminal(team.owner, prefix) as first, Terminal(team.owner, prefix) as second:
        await first.run('[ "$(id -u)" != 0 ]')
        await begin_wizard(first, chat)
        for key, question in QUESTIONS[chat.name].items():
            await first.answers(question, chat.settings()[key])
        await first.shows("signed in as")
        await first.answers("Keep the credentials in")
        next_steps = await first.ends()
        config = account / ".config/imbridge/config.toml"
        assert stat.S_IMODE(config.stat().st_mode) == 0o600

        first.type(re.search("Start the bridge: (.*)\r", next_steps)[1] + "\n")
        await first.shows(f"Connected to {chat.name}")
        await team.approver.writes(re.search(PAIRING_CODE, next_steps)[0])
        await team.hears("You can give me work and decide cards")
        await team.sender.writes(re.search(PAIRING_CODE, await second.run("imbridge pair"))[0])
        await team.hears("You can give me work. Try")

        await team.sender.mentions(run("rm report.csv") + say("Removed it."))
        card = await team.next_card()
        assert await team.code_of(card) in await second.run("imbridge status")
        await team.approver.clicks(card, "Approve")
        task = task_of(await team.hears("Removed it."))
        await chat.message(f"imbridge/{task}")
        assert (team.project / "report.csv").exists()
        await second.run(f"imbridge apply {task}")
        assert not (team.project / "report.csv").exists()

        first.type(CTRL_C)
        await first.ends()
        checks = await second.run("imbridge doctor")
        assert "running as an ordinary user" in checks
        assert "0 listed, 1 paired" in checks
        assert "Warnings: 0" in checks
        for key in QUESTIONS[chat.name].keys() - {"api_url", "client_id", "app_id"}:
            assert chat.settings()[key] not in first.screen + second.screen


async def test_the_wizard_asks_again_after_a_slip_and_explains_privacy_mode(team, account):
    team.chat.privacy_mode = True
    with Terminal(team.owner) as terminal:
        await begin_wizard(terminal, team.chat)
        await terminal.answers("Bot token", f"{TOKEN}x")
        await terminal.shows("Try again")
        await terminal.answers("Bot token", f' "{TOKEN}" ')
        await terminal.shows("(?s)privacy mode is on.*?/setprivacy")
        team.chat.privacy_mode = False
        await terminal.answers("check again?")
        await terminal.answers("Keep the credentials in", "keyring")
        await terminal.shows("keyring is locked or missing")
        await terminal.answers("Keep the credentials in", "File")
        await terminal.ends()
    assert (account / ".config/imbridge/telegram_token").read_text() == f"{TOKEN}\n"


@pytest.mark.parametrize("platform", ["slack"])
async def test_slack_gets_a_link_and_swapped_tokens_are_named(team, account):
    settings = team.chat.settings()
    with Terminal(team.owner) as terminal:
        await begin_wizard(terminal, team.chat)
        await terminal.shows(r"https://api\.slack\.com/apps\?new_app=1&manifest_json=")
        await terminal.answers("Bot User OAuth Token", settings["app_token"])
        await terminal.answers("App-level token", settings["bot_token"])
        await terminal.shows("swap")
        await terminal.shows("Bot User OAuth Token.*: ")
        terminal.type(CTRL_C)
        await terminal.ends(130)
    assert list(account.iterdir()) == [team.project]
