"""The agent without a model: a prompt is one command line, run through the gate."""

from adapters.agents.shell.agent import ShellAgent
from imbridge.ports.agent import AgentPlugin
from imbridge.ports.settings import AgentSettings

plugin = AgentPlugin(AgentSettings, ShellAgent)
