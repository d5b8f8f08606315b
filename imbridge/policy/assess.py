"""What one tool call would do."""

from imbridge.policy.scope import Scope
from imbridge.ports.calls import Run, Think, ToolCall
from imbridge.ports.phrase import phrase
from imbridge.ports.risk import Assessment, Effect, Risk


def assess(call: ToolCall, scope: Scope) -> Assessment:
    shown = call.action.command if isinstance(call.action, Run) else call.input
    effect = Effect(Risk.UNKNOWN, phrase("could not be checked"), tuple(shown.split()))
    if isinstance(call.action, Think):
        effect = Effect(Risk.READ, phrase("only reads"))
    return Assessment(call.tool, (effect,), shown, "bash", "", str(scope.workspace))
