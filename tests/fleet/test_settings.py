"""The bridge's file and a runner's, and what `doctor` and `service` make of them."""

import subprocess
import sys

import pytest

from imbridge.common.errors import Misconfigured
from imbridge.common.paths import Home
from imbridge.config.load import load_config, load_runner_config
from imbridge.service.manager import Job
from imbridge.service.systemd import unit_text

REMOTE = '[projects.shop]\nrunners = "Build, gpu"\n'


def loaded(tmp_path, text, load=load_config):
    (tmp_path / "shop").mkdir(exist_ok=True)
    (tmp_path / "config.toml").write_text(text)
    return load(Home(tmp_path / "config.toml", tmp_path / "state"), {})


def test_a_project_on_runners_needs_no_path_and_no_agent_here(tmp_path):
    config = loaded(tmp_path, f'{REMOTE}level = "contained"\nagent = "theirs"\n[fleet]')
    assert config.projects["shop"].runners == ("build", "gpu")
    assert config.local_projects == {}
    assert config.fleet.public_url == "nats://127.0.0.1:4222"
    assert loaded(tmp_path, f'{REMOTE}[fleet]\nlisten = "10.0.0.5:99"').fleet.serves_tls


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "runners: needs a .fleet. table"),
        ("allow_hosts = []\n[fleet]", "allow_hosts: would count on no runner"),
        ('forge = { token = "abcdefgh" }\n[fleet]', "forge: would count on no runner"),
        ("[projects.b]\nrunners = []\n[fleet]", "runners: is empty"),
        ('[projects.b]\nrunners = "a b"\n[fleet]', "only letters"),
        ('[fleet]\nlisten = "4222"', "an address and a port"),
        ('[fleet]\nlisten = "host:99999"', "an address and a port"),
        ('[fleet]\nlisten = "0.0.0.0:4222"', "runners need an address"),
        ('[fleet]\nurl = "nats://hub.example.org"', "is not encrypted"),
        ('[fleet]\nurl = "https://hub.example.org"', "should be like"),
        ('[fleet]\nlisten = "0.0.0.0:1"\nurl = "nats://127.0.0.1:1"', "has to be on loopback"),
        ('[fleet]\nlisten = "0.0.0.0:1"\nurl = "wss://a.org"\nbehind_proxy = true', "on loopback"),
        ("[fleet]\nbehind_proxy = true", "the proxy's wss"),
        ('[fleet]\ncertificate = "a.pem"', "both `certificate` and `key`"),
    ],
)
def test_a_mistake_in_the_bridges_file_is_named(tmp_path, text, words):
    with pytest.raises(Misconfigured, match=words):
        loaded(tmp_path, REMOTE + text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[chats.terminal]", "chats: belongs in the bridge's file"),
        ('users = ["slack:U1"]', "users: belongs in the bridge's file"),
        ("daily_tokens = 5", "daily_tokens: belongs in the bridge's file"),
        ('rules = [{ command = "rm", approvers = "U1" }]', 'write each as "CHAT:ID"'),
    ],
)
def test_a_mistake_in_a_runners_file_is_named(tmp_path, text, words):
    with pytest.raises(Misconfigured, match=words):
        loaded(tmp_path, f'[projects.shop]\npath = "shop"\n{text}', load_runner_config)


def test_a_runners_project_has_the_agents_that_have_a_table_unless_it_names_some(tmp_path):
    text = '[projects.a]\npath = "shop"\n[projects.b]\npath = "shop"\nagent = "qwen"\n'
    a, b = loaded(
        tmp_path, f"{text}[agents.codex]\n[agents.qwen]", load_runner_config
    ).projects.values()
    assert [(p.agent, p.agents) for p in (a, b)] == [("codex", ("codex", "qwen")), ("qwen", ())]


def test_without_the_table_nothing_of_it_is_imported():
    code = "import sys, imbridge.cli.connect, imbridge.bridge.bridge; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"imbridge.fleet", "nats", "nacl", "msgpack"} & {*modules}


async def test_a_change_to_the_table_needs_a_restart(fleet, team):
    await team.start()
    fleet.settings["lease_seconds"] = 10
    with pytest.raises(Misconfigured, match="needs a restart"):
        await team.reload()


@pytest.mark.parametrize(
    ("version", "words"),
    [
        ("2.8.4", "FAIL  nats-server 2.8.4 is too old"),
        ("2.12.4", "warn  nats-server 2.12.4 is old"),
        ("2.11.14", "ok    nats-server 2.11.14"),
    ],
)
async def test_doctor_judges_the_servers_version(fleet, team, version, words):
    team.owner.install("nats-server", f"echo nats-server: v{version}")
    team.write_config()
    assert words in (await team.cli("doctor")).stdout


async def test_doctor_and_the_service_on_both_machines(fleet, team):
    fleet.settings["url"] = f"tls://127.0.0.1:{fleet.port}"
    team.settings["check"] = "true"
    await team.start()
    assert "no runner matches" in (await team.cli("doctor")).stdout
    machine = await fleet.joined()
    machine.write_config()
    there = (await machine.cli("doctor")).stdout
    assert "knows this as build" in there
    assert "tasks work directly in" in there
    await machine.start()
    here = (await team.cli("doctor")).stdout
    for words in ("accepts its configuration", "which tokens pin", "the server answers at tls://"):
        assert words in here
    assert "runner build is online, and has shop" in here
    assert "and not from this one: check" in here

    unit = unit_text(Job.for_bridge(Home(machine.state / "config.toml", machine.state)))
    assert '"runner" "start"' in unit
    assert "TimeoutStopSec=900" in unit
