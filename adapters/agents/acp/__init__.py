"""Any agent that speaks the Agent Client Protocol. The presets are packages inside this one."""

from adapters.agents.acp.agent import AcpAgent
from adapters.agents.acp.preset import AcpSettings, Preset
from imbridge.ports.agent import AgentPlugin

plugin = AgentPlugin(AcpSettings, lambda settings: AcpAgent(Preset(settings)))
