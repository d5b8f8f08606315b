"""What a turn has done so far, for its progress message."""

from collections.abc import Sequence

from imbridge.delivery.compose import Bullet, Piece, Streamed
from imbridge.ports.agent import PlanStep
from imbridge.ports.phrase import phrase
from imbridge.tasks.running import Running
from imbridge.values import shortened

_KEPT_TEXT = 32_000  # characters; far more than is shown, so that masking sees a whole key
_MOST_STEPS = 12
_MARKS = {"pending": "☐", "active": "▸", "done": "✓"}


class Progress:
    def __init__(self, running: Running) -> None:
        self.step = ""  # masked already, since a secret that is cut short is no longer recognised
        self.plan: Sequence[PlanStep] = ()
        self._running = running
        self._text = ""

    def add_text(self, text: str) -> None:
        self._text = (self._text + text)[-_KEPT_TEXT:]

    def view(self, posted: bool) -> Sequence[Piece]:
        task = self._running.request.task
        if self._running.resting:
            # The card or the notice that it waits behind says enough.
            return [phrase("Task `{task}` is waiting.", task=task)] if posted else []
        pieces: list[Piece] = [phrase("Working on task `{task}`…", task=task)]
        if self.step:
            pieces.append(phrase("Now: `{step}`", step=shortened(self.step, 150)))
        pieces += (
            Bullet(phrase("{mark} {step}", mark=_MARKS[step.state], step=step.text))
            for step in self.plan[:_MOST_STEPS]
        )
        return [*pieces, Streamed(self._text)]
