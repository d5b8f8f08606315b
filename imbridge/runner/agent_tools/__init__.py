"""`imbridge-chat`, the program through which any agent acts in the chat, in the sandbox too."""

from imbridge.runner.agent_tools.commands import USAGE
from imbridge.runner.agent_tools.server import AgentToolServer

__all__ = ["USAGE", "AgentToolServer"]
