"""An agent's use of the owner's real screen: a card each time, and never beside another card."""

from imbridge.approvals.approvals import Approvals
from imbridge.gate.gate import CardExtras, Gate
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.risk import Assessment, Effect, Risk
from imbridge.ports.screen import ScreenPreview
from imbridge.ports.teammate import UseRealScreen
from imbridge.turn.context import TurnContext


async def use_real_screen(
    gate: Gate, approvals: Approvals, turn: TurnContext, act: UseRealScreen
) -> str:
    """Returns what to tell the agent, or raises `Problem`."""
    runtime, looks = turn.runtime, act.step.verb == "look"
    preview = await runtime.preview_real_screen(act.step)
    reason = phrase("takes a picture of the owner's own screen")
    if not looks:
        reason = phrase("acts as the owner, outside the sandbox")

    async def assess() -> Assessment:
        # At this risk no level, rule or grant takes the card's place.
        return Assessment("Real screen", (Effect(Risk.UNKNOWN, reason),), preview.shown, "", "")

    await gate.authorize(turn, assess, CardExtras(notes=_notes(act, preview), file=preview.marked))
    if not looks:
        try:
            async with approvals.no_cards():
                await runtime.use_real_screen(act.step, preview.picture_id)
        except Problem as problem:  # whoever approved it must not think that it was done
            turn.tell(phrase("The approved input failed. {reason}", reason=problem.reason))
            raise
        return "Done. Look again before an input at another place."
    picture = await runtime.use_real_screen(act.step, "")
    assert picture
    if act.post:
        await turn.outbox.send_file(turn.request, picture)
        return "Posted."
    return f"Open this picture to see the screen: {await runtime.keep_attachment(picture)}"


def _notes(act: UseRealScreen, preview: ScreenPreview) -> tuple[Phrase, ...]:
    step = act.step
    if step.verb != "look":
        pasted = phrase("It is pasted, which replaces what the clipboard holds.")
        marked = phrase("The picture marks where. If that has changed, nothing is done.")
        return (marked,) if step.text.isascii() else (marked, pasted)
    readers = phrase("The agent and its model's provider will see the picture, and can pass it on.")
    if act.post:
        readers = phrase("Everyone in the task's conversation will see the picture.")
    later = phrase("If an input follows, whoever sees its card will see this picture too.")
    unmasked = phrase("Secrets in a picture cannot be masked.")
    return (readers, later, unmasked) if preview.takes_input else (readers, unmasked)
