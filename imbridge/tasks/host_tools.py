"""Call a host program's function for an agent. It runs outside the sandbox, so it is gated here."""

import asyncio
import inspect
import json
import logging
from collections.abc import Mapping

from imbridge.common.arguments import bound_copy, written_out
from imbridge.common.errors import failure
from imbridge.gate.gate import Gate
from imbridge.plugins.provided import Tool
from imbridge.ports.phrase import phrase
from imbridge.ports.risk import Effect, Risk
from imbridge.ports.teammate import CallTool
from imbridge.turn.context import TurnContext

log = logging.getLogger(__name__)

_LONGEST_RESULT = 64_000


async def call_tool(gate: Gate, tools: Mapping[str, Tool], turn: TurnContext, act: CallTool) -> str:
    """Raises `Problem`, in words for the agent."""
    if not (function := tools.get(act.name)):
        raise failure(f"There is no such tool. The tools are: {', '.join(tools) or 'none'}.")
    try:
        bound = bound_copy(function, (), json.loads(act.arguments))
    except TypeError as error:
        raise failure(f"{act.name}{inspect.signature(function)}: {error}") from None
    effect = Effect(Risk.RISKY, phrase("runs outside the sandbox, in the bridge's program"))
    await gate.authorize_action(turn, act.name, written_out(bound.arguments) or "()", effect)
    try:
        result = await asyncio.to_thread(function, *bound.args, **bound.kwargs)
        result = await result if inspect.isawaitable(result) else result
        text = result if isinstance(result, str) else json.dumps(result, default=str)
    except Exception as error:
        log.warning("The tool %s failed", act.name, exc_info=error)
        raise failure(turn.outbox.composer.text(f"The tool failed: {error!r}")) from error
    return turn.outbox.composer.text(text[: 2 * _LONGEST_RESULT])[:_LONGEST_RESULT]
