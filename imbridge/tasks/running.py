"""A turn that is under way, as the queue and the chat commands see it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from imbridge.ports.agent import Session
from imbridge.ports.phrase import Phrase
from imbridge.tasks.clock import TurnClock
from imbridge.values import Request


@dataclass(frozen=True, slots=True)
class Stop:
    reason: Phrase
    resumable: bool = False  # nobody wanted it to end, so `resume` is offered


class Running:
    def __init__(self, request: Request, clock: TurnClock, on_rest: Callable[[], None]) -> None:
        self.request = request
        self.clock = clock
        self.stop: asyncio.Future[Stop] = asyncio.Future()
        self.session: Session | None = None  # while it has the prompt
        self._on_rest = on_rest

    @property
    def resting(self) -> bool:
        return self.clock.waits > 0 and not self.stop.done()

    @contextmanager
    def rest(self) -> Iterator[None]:
        """Give up the slot while waiting. It is taken back at once, since clicks never queue."""
        with self.clock.resting():
            self._on_rest()
            yield
