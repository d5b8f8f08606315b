"""Adapters that a host program hands over as objects. They travel with their settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pydantic import PrivateAttr

from imbridge.ports.agent import Agent
from imbridge.ports.chat import Chat
from imbridge.ports.settings import AgentSettings, ChatSettings

Tool = Callable[..., object]


@dataclass(frozen=True, slots=True)
class Provided:
    """All that a host adds to a configuration, by name."""

    chats: Mapping[str, Chat] = field(default_factory=dict)
    agents: Mapping[str, Agent] = field(default_factory=dict)
    tools: Mapping[str, Tool] = field(default_factory=dict)


class ProvidedChat(ChatSettings):
    """`[chats.NAME]` for a host's own chat."""

    _chat: Chat = PrivateAttr()

    @property
    def chat(self) -> Chat:
        return self._chat

    def holding(self, chat: Chat) -> "ProvidedChat":
        self._chat = chat
        return self


class ProvidedAgent(AgentSettings):
    """`[agents.NAME]` for a host's own agent."""

    _agent: Agent = PrivateAttr()

    @property
    def agent(self) -> Agent:
        return self._agent

    def holding(self, agent: Agent) -> "ProvidedAgent":
        self._agent = agent
        return self
