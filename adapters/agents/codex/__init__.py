"""OpenAI's Codex, over `codex app-server`."""

from adapters.agents.codex.agent import Codex
from adapters.agents.proof import provable
from imbridge.ports.settings import AgentSettings

plugin = provable(__name__, AgentSettings, Codex)
