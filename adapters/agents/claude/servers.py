"""Tell people when one of the owner's MCP servers is not there for the agent."""

import logging

from adapters.agents.claude.channel import Channel, Json
from imbridge.ports.agent import Notice
from imbridge.ports.phrase import Phrase, Problem, phrase

_log = logging.getLogger(__name__)


class ServerWatch:
    """Claude Code goes on without a server that fails, and says so only if it is asked."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._told: set[str] = set()

    async def news(self) -> list[Notice]:
        """One notice for each server that has failed since the last call."""
        try:
            status = await self._channel.request("mcp_status")
        except Problem:
            return []  # if Claude Code has gone, the turn says so
        faults = {each["name"]: _fault(each) for each in status.get("mcpServers", ())}
        fresh = [fault for name, fault in faults.items() if fault and name not in self._told]
        self._told = {name for name, fault in faults.items() if fault}
        for fault in fresh:
            _log.warning("%s", fault)
        return list(map(Notice, fresh))


def _fault(server: Json) -> Phrase | None:
    if server.get("status") not in ("failed", "needs-auth"):
        return None
    return phrase(
        "The MCP server `{name}` is not working, so the agent lacks its tools: {error}. The owner "
        "can try it with `claude mcp get {name}`. If it works there, the sandbox may hide a file, "
        "a variable or a host that it needs.",
        name=server["name"],
        error=str(server.get("error") or server["status"])[:300].rstrip("."),
    )
