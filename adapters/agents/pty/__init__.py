"""Agents that have only a terminal interface, driven through a pseudo-terminal."""

from adapters.agents.pty.agent import PtyAgent
from adapters.agents.pty.settings import PtySettings
from imbridge.ports.agent import AgentPlugin

plugin = AgentPlugin(PtySettings, PtyAgent)
