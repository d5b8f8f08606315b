"""Find adapters through their entry points, importing only those that are asked for."""

from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import cast

from imbridge.ports.agent import Agent, AgentPlugin
from imbridge.ports.chat import Chat, ChatPlugin
from imbridge.ports.settings import AgentSettings, ChatSettings

_CHATS = "imbridge.chats"
_AGENTS = "imbridge.agents"


@cache
def _installed(group: str) -> EntryPoints:
    return entry_points(group=group)


def chat_names() -> list[str]:
    return sorted(_installed(_CHATS).names)


def agent_names() -> list[str]:
    return sorted(_installed(_AGENTS).names)


def chat_plugin(name: str) -> ChatPlugin[ChatSettings]:
    return cast(ChatPlugin[ChatSettings], _installed(_CHATS)[name].load())


def agent_plugin(name: str) -> AgentPlugin[AgentSettings]:
    return cast(AgentPlugin[AgentSettings], _installed(_AGENTS)[name].load())


def create_chat(name: str, settings: ChatSettings) -> Chat:
    return chat_plugin(name).create(settings)


def create_agent(name: str, settings: AgentSettings) -> Agent:
    return agent_plugin(settings.adapter or name).create(settings)
