"""How many turns may be at work at once."""

from collections.abc import Callable
from typing import Protocol

from imbridge.config.live import LiveConfig
from imbridge.ports.phrase import Phrase


class Slots(Protocol):
    """A turn that waits for people needs none."""

    def free(self) -> Callable[[str], bool] | None:
        """Says of a task whether there is one for it now. None if there is none for any."""

    def take(self, task: str) -> None:
        """Within the transaction that starts its turn."""

    def awaited_machine(self, task: str) -> Phrase | None:
        """Why the task's turn cannot start, however few others are at work."""


class LocalSlots:
    """Implements `Slots`, for a bridge with no runners."""

    def __init__(self, config: LiveConfig, at_work: Callable[[], int]) -> None:
        self._config = config
        self._at_work = at_work

    def free(self) -> Callable[[str], bool] | None:
        is_free = self._at_work() < self._config.now.limits.parallel_tasks
        return (lambda task: True) if is_free else None

    def take(self, task: str) -> None:
        return

    def awaited_machine(self, task: str) -> Phrase | None:
        return None
