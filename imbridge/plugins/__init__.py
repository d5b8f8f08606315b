"""Find adapters through their entry points, importing only those that are asked for."""

import re
from typing import cast

from imbridge.common.entry_points import AGENTS, CHATS, FORGES, installed
from imbridge.common.paths import Home
from imbridge.plugins.provided import ProvidedAgent, ProvidedChat
from imbridge.ports.agent import Agent, AgentPlugin
from imbridge.ports.chat import Chat, ChatPlugin, KeepsFiles
from imbridge.ports.forge import ForgePlugin
from imbridge.ports.settings import AgentSettings, ChatSettings


def chat_names() -> list[str]:
    return sorted(installed(CHATS).names)


def agent_names() -> list[str]:
    return sorted(installed(AGENTS).names)


def forge_names() -> list[str]:
    return sorted(installed(FORGES).names)


def chat_plugin(name: str) -> ChatPlugin[ChatSettings]:
    return cast(ChatPlugin[ChatSettings], installed(CHATS)[name].load())


def agent_plugin(name: str) -> AgentPlugin[AgentSettings]:
    return cast(AgentPlugin[AgentSettings], installed(AGENTS)[name].load())


def forge_plugin(name: str) -> ForgePlugin:
    return cast(ForgePlugin, installed(FORGES)[name].load())


def create_chat(name: str, settings: ChatSettings, home: Home) -> Chat:
    if isinstance(settings, ProvidedChat):
        chat = settings.chat
    else:
        chat = chat_plugin(settings.adapter or name).create(settings)
    if isinstance(chat, KeepsFiles):
        home.create()
        chat.use_folder(home.state / "chats" / name)
    return chat


def about_table(name: str, error: object) -> str:
    """An adapter names its settings as if its table had the adapter's own name."""
    return re.sub(r"\bchats\.\w+\.", lambda _: f"chats.{name}.", str(error))


def plugin_of_agent(name: str, settings: AgentSettings) -> AgentPlugin[AgentSettings]:
    if isinstance(settings, ProvidedAgent):
        return AgentPlugin(AgentSettings, lambda _: settings.agent)
    return agent_plugin(settings.adapter or name)


def create_agent(name: str, settings: AgentSettings) -> Agent:
    return plugin_of_agent(name, settings).create(settings)
