"""`[agents.claude]`."""

from imbridge.ports.settings import AgentSettings, Id, Many

NAME = "Claude Code"


class ClaudeSettings(AgentSettings):
    """The keys of `[agents.claude]`."""

    mcp_servers: Many[Id] = ()  # names of servers that the owner added with user scope
