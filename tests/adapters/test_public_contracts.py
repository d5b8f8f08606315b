"""Our adapters pass the contracts that we offer to others."""

import importlib
from contextlib import nullcontext

import pytest

from imbridge.testing import AgentContract, AgentUnderTest, ChatContract, FakeChat, ScriptedAgent
from tests.adapters.agents.dead_end import dead_end
from tests.adapters.agents.rig import write_files
from tests.fakes.platforms import PLATFORMS, fake_chat
from tests.inprocess.team import use_account
from tests.owner import Owner
from tests.team import run


def use_throwaway_account(tmp_path, monkeypatch):
    owner = Owner(tmp_path)
    owner.env["TMPDIR"] = str(tmp_path)
    use_account(monkeypatch, owner)


class TestChats(ChatContract):
    @pytest.fixture(params=["memory", *PLATFORMS])
    async def platform(self, request, tmp_path, monkeypatch):
        name = request.param
        async with nullcontext(FakeChat()) if name == "memory" else fake_chat(name) as fake:
            use_throwaway_account(tmp_path, monkeypatch)  # only now: Synapse outlives the test
            yield fake


@pytest.mark.one_of("agent")  # the conformance tests show the same for each agent
class TestAgents(AgentContract):
    @pytest.fixture(params=["scripted", "shell", "claude", "codex", "gemini", "qwen", "opencode"])
    async def agent(self, request, tmp_path, monkeypatch):
        name = request.param
        use_throwaway_account(tmp_path, monkeypatch)
        if name == "scripted":
            yield AgentUnderTest(name, lambda file: run(f"touch {file}"), adapter=ScriptedAgent())
        elif name == "shell":
            yield AgentUnderTest(name, lambda file: f"!touch {file}")
        else:
            rig_class = importlib.import_module(f"tests.adapters.agents.rigs.{name}").RIG
            rig = rig_class(tmp_path / "account", tmp_path / "project")
            async with rig.model():
                write_files(rig.home, rig.home_files())
                proxies = {}
                async with dead_end(proxies, []):
                    for variable, value in proxies.items():
                        monkeypatch.setenv(variable, value)
                    yield AgentUnderTest(name, lambda file: rig.run(f"touch {file}"), rig.table())
