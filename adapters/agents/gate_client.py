"""Puts an agent's permission requests to the gate, and notices a call that made none."""

import logging
from dataclasses import replace
from html import escape

from adapters.agents.checks import checked
from imbridge.ports.agent import Host
from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.phrase import Problem, phrase

log = logging.getLogger(__name__)

UNGATED_WHEN_CONTAINED = phrase(
    "Only what it runs through bash or git is kept from its login and its model. Its own file "
    "tools, and any program that it starts in another way, can read the login and reach the model."
)


class SkippedGate(Problem):
    """A tool ran that the gate had not allowed."""


class GateClient:
    """Asks the gate about calls, and remembers which it has asked about."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._count = 0
        self._open: dict[str, str] = {}  # the agent's id of a call -> the gate's

    async def decide(self, call: ToolCall) -> Decision:
        # The model picks the agent's ids, and some models use the same one again and again.
        self._count += 1
        self._open[call.id] = f"{call.id}#{self._count}"
        try:
            return await self._host.decide(checked(replace(call, id=self._open[call.id])))
        except Exception:
            log.exception("The gate failed on a call of %s", call.tool)
            return Decision(False, "The approval failed.")

    def ended(self, agents_id: str) -> str | None:
        """The id under which the gate saw the call, or None if it never did."""
        return self._open.pop(agents_id, None)


def denial_note(call: ToolCall, reason: str) -> str:
    """For agents whose reply to a permission request has no room for a reason."""
    return f'<denied tool="{escape(call.tool)}">{escape(reason, quote=False)}</denied>'


def skipped_gate(agent: str, tool: str) -> SkippedGate:
    return SkippedGate(
        phrase(
            "{agent} used `{tool}` without asking, so it was stopped."
            " Check its system-wide settings and its version with `imbridge doctor`.",
            agent=agent,
            tool=tool,
        )
    )


def gate_not_in_force(agent: str, setting: str) -> Problem:
    return Problem(
        phrase(
            "{agent} was not started, because `{setting}` would let it act without asking.",
            agent=agent,
            setting=setting,
        )
    )
