"""Google's Gemini CLI, over the Agent Client Protocol."""

from adapters.agents.acp.agent import AcpAgent
from adapters.agents.acp.gemini.preset import Gemini
from adapters.agents.proof import provable
from imbridge.ports.settings import AgentSettings

plugin = provable(__name__, AgentSettings, lambda settings: AcpAgent(Gemini(settings)))
