"""Turns for an agent whose whole turn is one coroutine, interrupted by cancelling it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine

from imbridge.ports.agent import Event, Finished

Work = Callable[[Callable[[Event], None]], Coroutine[None, None, Finished]]
"""Is given a function through which to emit events."""


class TaskTurns:
    """Runs each turn as an asyncio task."""

    def __init__(self) -> None:
        self._task: asyncio.Task[Finished] | None = None

    async def run(self, work: Work) -> AsyncGenerator[Event, None]:
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        task = self._task = asyncio.create_task(work(events.put_nowait))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while (event := await events.get()) is not None:
                yield event
            yield Finished("", interrupted=True) if task.cancelled() else task.result()
        finally:
            await _end(task)

    async def interrupt(self) -> None:
        if self._task:
            await _end(self._task)


async def _end(task: asyncio.Task[Finished]) -> None:
    if not task.cancelling():  # a second cancellation would cut its clean-up short
        task.cancel()
    await asyncio.wait([task])
