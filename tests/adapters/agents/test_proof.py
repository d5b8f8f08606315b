"""The proof of the gate, on each real agent and on versions that are made to differ."""

import subprocess
import sys

import pytest

from adapters.agents.acp.qwen import preset as qwen
from adapters.agents.codex import features
from adapters.agents.codex.proof_script import SCRIPT
from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.plugins import agent_plugin
from imbridge.runner.proofs import Proofs
from tests.adapters.agents.bench import rigged_bench
from tests.tools import agent_cli, clean_environment, need_bubblewrap


@pytest.fixture
def prove(tmp_path, monkeypatch):
    need_bubblewrap()
    for variable, value in clean_environment(tmp_path / "home").items():
        monkeypatch.setenv(variable, value)

    def prove(name, *before):
        settings = agent_plugin(name).settings(command=(*before, str(agent_cli(name))))
        project, home = Project(path=tmp_path), Home(tmp_path / "b/config.toml", tmp_path / "b")
        return Proofs(name, project, Config({}, {}, {name: settings}), home).prove()

    return prove


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "qwen", "opencode"])
async def test_the_gate_holds(prove, name):
    proof = await prove(name)
    print(name, proof)
    assert proof.fault == ""


async def test_a_new_tool_of_qwen_code_is_found_and_switched_off(prove, monkeypatch):
    """Its settings have no allow-list. Here the bridge forgets a tool that runs unasked."""
    monkeypatch.setattr(qwen, "_TURNED_OFF", tuple(set(qwen._TURNED_OFF) - {"skill"}))
    proof = await prove("qwen")
    assert (proof.fault, proof.unknown_tools) == ("", ("skill",))


async def test_a_new_tool_that_neither_asks_nor_goes_away_fails_the_proof(prove, monkeypatch):
    known = SCRIPT.known_tools - {"sleep"}
    monkeypatch.setattr(type(SCRIPT), "known_tools", known)
    assert (await prove("codex")).fault == "`sleep` did not ask"


async def test_a_version_that_expands_mentions_fails_the_proof(prove):
    deaf = 'sed -u s/client_composed/ignored/ | "$0" "$@"'
    proof = await prove("claude", "sh", "-c", deaf)
    assert "sent a file to the model" in proof.fault


async def test_a_feature_of_codex_that_the_bridge_does_not_know_is_off(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "OFF", tuple(set(features.OFF) - {"view_image"}))
    async with rigged_bench(tmp_path, "codex") as bench:
        await bench.start()
        await bench.turn(bench.rig.say("Hello."))
        offered = [tool["name"] for tool in bench.rig.requests[-1]["body"]["tools"]]
    assert "exec_command" in offered
    assert "view_image" not in offered


def test_the_scripted_model_is_imported_only_for_a_proof():
    code = "import sys, adapters.agents.claude; sys.exit('aiohttp.web' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
