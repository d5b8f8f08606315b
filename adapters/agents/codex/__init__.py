"""OpenAI's Codex, over `codex app-server`."""

from adapters.agents.codex.agent import Codex
from imbridge.ports.agent import AgentPlugin
from imbridge.ports.settings import AgentSettings

plugin = AgentPlugin(AgentSettings, Codex)
