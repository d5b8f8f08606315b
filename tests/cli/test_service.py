"""`imbridge service`, with stand-ins for the service managers as the only programs on PATH."""

import os
import plistlib

import pytest

from tests.owner import Owner

CONFIG = """
[chats.telegram]
token = {token}
approvers = [1002]

[projects.shop]
path = "~/shop"
agent = "shell"
"""
TOKEN = "123456:telegram-test-token"
RECORD = 'echo "${0##*/} $*" >> "$HOME/calls"'


@pytest.fixture
def owner(tmp_path):
    owner = Owner(tmp_path)
    owner.env["PATH"] = str(owner.bin)
    owner.write(CONFIG.format(token=f'"{TOKEN}"'))
    return owner


@pytest.fixture
def unit(owner):
    owner.install("systemctl", RECORD)
    return owner.account / ".config/systemd/user/imbridge.service"


def calls(owner):
    return (owner.account / "calls").read_text().splitlines()


def test_install_names_each_variable_that_an_agent_would_lose(owner, unit):
    lost = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_USE_BEDROCK", "DATABASE_URL"]
    others = ["ANTHROPIC_MODEL", "CLAUDE_CONFIG_DIR", "QWEN_MODEL"]  # set, carried over, unused
    owner.env |= dict.fromkeys(lost + others, "/a-value")
    owner.write(
        CONFIG.format(token=f'"{TOKEN}"').replace("shell", "claude")
        + 'pass_env = ["DATABASE_*"]\n[agents.claude.env]\nANTHROPIC_MODEL = "opus"'
    )
    said = owner.run("service", "install").stdout
    assert f"does not get this shell's {', '.join(lost)}." in said
    assert "a-value" not in said


def test_systemd_from_install_to_uninstall(owner, unit):
    owner.env["ANTHROPIC_API_KEY"] = "sk-ant-not-a-real-key"
    owner.install("journalctl", 'echo "$*"')

    done = owner.run("service", "install")
    assert done.returncode == 0
    assert "does not get this shell's ANTHROPIC_API_KEY" in done.stdout
    text = unit.read_text()
    assert f'"connect" "--config" "{owner.home.config_file}"' in text
    assert f'Environment="PATH={owner.bin}"' in text
    assert "sk-ant" not in text + done.stdout
    assert TOKEN not in text
    assert calls(owner)[-2:] == [
        "systemctl --user enable imbridge.service",
        "systemctl --user restart imbridge.service",
    ]

    shown = owner.run("service", "logs", "-f", "-n", "5").stdout
    assert shown == "--user-unit=imbridge.service --output=cat --lines=5 --follow\n"

    assert owner.run("service", "uninstall").returncode == 0
    assert "systemctl --user disable --now imbridge.service" in calls(owner)
    assert not unit.exists()
    assert owner.home.config_file.exists()
    assert "not installed" in owner.run("service", "uninstall").stdout


def test_launchd_from_install_to_uninstall(owner):
    owner.install(
        "launchctl",
        f"""{RECORD}
        case $1 in
          bootstrap) [ ! -s "$HOME/loaded" ] && echo yes > "$HOME/loaded" ;;
          bootout) : > "$HOME/loaded" ;;
          print) [ -s "$HOME/loaded" ] ;;
        esac""",
    )
    file = owner.account / "Library/LaunchAgents/imbridge.plist"

    assert owner.run("service", "install").returncode == 0
    assert owner.run("service", "install").returncode == 0
    plist = plistlib.loads(file.read_bytes())
    assert plist["ProgramArguments"][-3:] == ["connect", "--config", str(owner.home.config_file)]
    assert calls(owner)[-1] == f"launchctl bootstrap gui/{os.getuid()} {file}"

    (owner.bin / "tail").symlink_to("/usr/bin/tail")
    (owner.home.state / "service.log").write_text("one\ntwo\n")
    assert owner.run("service", "logs", "-n", "1").stdout == "two\n"

    assert owner.run("service", "uninstall").returncode == 0
    assert not file.exists()
    assert (owner.account / "loaded").read_text() == ""


def test_a_token_that_only_this_shell_has_is_caught_before_installing(owner, unit):
    owner.write(CONFIG.format(token='{ env = "BOT" }'))
    owner.env["BOT"] = TOKEN
    done = owner.run("service", "install")
    assert done.returncode == 78
    assert f"Put them in {owner.home.env_file}" in done.stderr
    assert not unit.exists()

    owner.home.env_file.write_text(f"BOT={TOKEN}\n")
    assert owner.run("service", "install").returncode == 0


def test_a_service_never_runs_looser_than_this_shell(owner, unit):
    owner.env["IMBRIDGE_PROJECTS__SHOP__LEVEL"] = "read-only"
    done = owner.run("service", "install")
    assert "would be different" in done.stderr
    assert not unit.exists()


def test_a_terminal_chat_is_no_service(owner, unit):
    owner.write('[projects.shop]\npath = "~/shop"\nagent = "shell"')
    assert "imbridge init" in owner.run("service", "install").stderr
    assert not unit.exists()


def test_an_unreachable_manager_is_explained_and_nothing_is_left(owner, unit):
    owner.install("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    done = owner.run("service", "install")
    assert done.returncode == 1
    assert "Failed to connect to bus" in done.stderr
    assert "real login" in done.stderr
    assert not unit.exists()


def test_no_manager(owner):
    assert "no systemd or launchd" in owner.run("service", "install").stderr
