"""What the bridge needs of every agent adapter, as tests for pytest and pytest-asyncio."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from imbridge.api import Bridge, Task
from imbridge.ports.agent import Agent
from imbridge.testing.chat import FakeChat
from imbridge.testing.platform import Posted

_FILE = "contract.txt"


@dataclass(frozen=True, slots=True)
class AgentUnderTest:
    """An agent whose model is scripted."""

    name: str  # of its `[agents.NAME]`
    prompt_to_write: Callable[[str], str]  # makes it write that file, with a tool or a command
    settings: Mapping[str, object] = field(default_factory=dict)
    adapter: Agent | None = None  # None: it is installed


class AgentContract:
    """Subclass it as `TestSomething`, beside a fixture `agent` that gives an `AgentUnderTest`."""

    async def test_a_call_waits_for_its_card_and_runs_once_approved(
        self, agent: AgentUnderTest, tmp_path: Path
    ) -> None:
        async with _waiting(agent, tmp_path) as (chat, task, card):
            await chat.click(chat.approver, card, "Approve")
            result = await task.result()
        assert result.state == "done", result
        assert (tmp_path / "project" / _FILE).exists(), "the approved call did not run"

    async def test_a_denied_call_does_not_run_and_the_turn_ends(
        self, agent: AgentUnderTest, tmp_path: Path
    ) -> None:
        async with _waiting(agent, tmp_path) as (chat, task, card):
            await chat.click(chat.approver, card, "Deny")
            result = await task.result()
        assert result.state == "denied", result
        assert not (tmp_path / "project" / _FILE).exists(), "the denied call ran"

    async def test_a_stop_withdraws_the_call(self, agent: AgentUnderTest, tmp_path: Path) -> None:
        async with _waiting(agent, tmp_path) as (chat, task, card):
            await task.stop()
            result = await task.result()
            await chat.click(chat.approver, card, "Approve")
        assert result.state == "stopped", result
        assert not (tmp_path / "project" / _FILE).exists(), "the call ran after the stop"


@asynccontextmanager
async def _waiting(
    agent: AgentUnderTest, folder: Path
) -> AsyncIterator[tuple[FakeChat, Task, Posted]]:
    project, chat = folder / "project", FakeChat()
    project.mkdir(exist_ok=True)
    config = {
        "chats": {chat.name: chat.settings()},
        "projects": {"shop": {"path": project, "agent": agent.name, "level": "read-only"}},
        "agents": {agent.name: agent.settings},
        "limits": {"spare_agents": 0},
    }
    agents = {agent.name: agent.adapter} if agent.adapter else {}
    async with Bridge(
        config, state=folder / "state", chats={chat.name: chat.adapter}, agents=agents
    ) as bridge:
        task = await bridge.submit(agent.prompt_to_write(_FILE), room=chat.room)
        card = await chat.card(_FILE)
        assert not (project / _FILE).exists(), "the call ran before its card was decided"
        yield chat, task, card
