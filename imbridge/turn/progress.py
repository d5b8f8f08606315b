"""What a turn has done so far, for its progress message."""

from collections.abc import Sequence

from imbridge.common.values import shortened
from imbridge.delivery.progress_view import ProgressView
from imbridge.ports.agent import PlanStep
from imbridge.ports.phrase import Phrase
from imbridge.turn.active import ActiveTurn
from imbridge.turn.commits import without_proposal

_KEPT_TEXT = 32_000  # characters; far more than is shown, so that masking sees a whole key
_MOST_STEPS = 12
_MARKS = {"pending": "☐", "active": "▸", "done": "✓"}


class Progress:
    """The steps, plan and text of a turn so far."""

    def __init__(self, active: ActiveTurn) -> None:
        # By call. Masked already, since a secret that is cut short is no longer recognised.
        self.steps: dict[str, str] = {}
        self.plan: Sequence[PlanStep] = ()
        self.start: Phrase | None = None
        self._active = active
        self._text = ""

    def add_text(self, text: str) -> None:
        self._text = (self._text + text)[-_KEPT_TEXT:]

    def view(self) -> ProgressView:
        step = shortened(next(reversed(self.steps.values()), ""), 150)
        plan = _checklist(self.plan)
        task, text = self._active.request.task, without_proposal(self._text)
        return ProgressView(task, self._active.waiting, step, plan, text, self.start)


def _checklist(plan: Sequence[PlanStep]) -> str:
    """Of a long plan, the part around the step that is under way."""
    current = next((at for at, step in enumerate(plan) if step.state != "done"), len(plan))
    start = max(0, min(current - _MOST_STEPS // 2, len(plan) - _MOST_STEPS))
    end = start + _MOST_STEPS
    lines = [f"{_MARKS[step.state]} {step.text}" for step in plan[start:end]]
    return "\n".join(["…"] * (start > 0) + lines + ["…"] * (end < len(plan)))
