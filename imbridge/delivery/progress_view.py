"""How a turn stands, as a progress message or as the platform's own status."""

from dataclasses import dataclass

from imbridge.delivery.compose import Piece, Streamed
from imbridge.ports.chat_features import Shown
from imbridge.ports.phrase import Phrase, phrase

_TAIL, _STREAMED_TAIL = 1200, 3000  # characters of the text that a message shows


@dataclass(frozen=True, slots=True)
class ProgressView:
    """What there is to show of a turn at one moment."""

    task: str
    waiting: bool = False
    step: str = ""
    plan: str = ""
    text: str = ""  # not masked yet
    start: Phrase | None = None  # the project and the base, in a task's first turn

    @property
    def needs(self) -> Shown:
        """What a status must show, for a message to add nothing."""
        if self.waiting:
            return Shown.NOTHING  # the card or the notice that it waits behind says enough
        if self.plan or self.text.strip():
            return Shown.DRAFT
        return Shown.LINE if self.step else Shown.STATE

    @property
    def heading(self) -> Phrase:
        if self.waiting:
            return phrase("Task `{task}` is waiting.", task=self.task)
        return phrase("Working on task `{task}`…", task=self.task)

    @property
    def line(self) -> Phrase:
        """Follows the bot's name."""
        if self.step:
            return phrase("is working: {step}", step=self.step)
        return phrase("is working on task {task}…", task=self.task)

    def pieces(self, *, streamed: bool) -> list[Piece]:
        pieces: list[Piece] = [self.heading, *filter(None, [self.start])]
        if self.step:
            pieces.append(phrase("Now: `{step}`", step=self.step))
        if self.plan:
            pieces.append(phrase("{text}", text=self.plan))
        return [*pieces, Streamed(self.text, _STREAMED_TAIL if streamed else _TAIL)]
