"""Alibaba's Qwen Code, over the Agent Client Protocol."""

from adapters.agents.acp.agent import AcpAgent
from adapters.agents.acp.qwen.preset import Qwen
from adapters.agents.proof import provable
from imbridge.ports.settings import AgentSettings

plugin = provable(__name__, AgentSettings, lambda settings: AcpAgent(Qwen(settings)))
