"""A turn that is under way, as the queue and the chat commands see it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from imbridge.common.values import Request
from imbridge.ports.agent import Session
from imbridge.ports.phrase import Phrase
from imbridge.turn.timer import TurnTimer
from imbridge.turn.transcript import Transcript


@dataclass(frozen=True, slots=True)
class Stop:
    """Why a turn has to end early."""

    reason: Phrase
    resumable: bool = False  # nobody wanted it to end, so `resume` is offered


class ActiveTurn:
    """A turn that has started and has not ended."""

    def __init__(
        self,
        request: Request,
        timer: TurnTimer,
        transcript: Transcript,
        on_wait: Callable[[], None],
    ) -> None:
        self.request = request
        self.timer = timer
        self.transcript = transcript
        self.stop: asyncio.Future[Stop] = asyncio.Future()
        self.session: Session | None = None  # while it has the prompt
        self._on_wait = on_wait

    @property
    def waiting(self) -> bool:
        return self.timer.waits > 0 and not self.stop.done()

    @contextmanager
    def release_slot(self) -> Iterator[None]:
        """Give up the slot while waiting. It is taken back at once, since clicks never queue."""
        with self.timer.paused():
            self._on_wait()
            yield
        self._on_wait()  # a request may have been held back by the number of waiting turns
