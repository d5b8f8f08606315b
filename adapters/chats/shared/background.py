"""Work beside the stream of events, such as a reaction or the answer to a click."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import NoReturn

from imbridge.ports.chat import ChatError

_log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 5
_MOST_WAITING = 1000
_LOOK_UPS_AT_ONCE, _LOOK_UP_SECONDS = 20, 1  # Slack's quota is the lowest, at 100 a minute


@asynccontextmanager
async def best_effort(purpose: str) -> AsyncIterator[None]:
    """Give the block a few seconds, and carry on if the platform will not do it."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            yield
    except (ChatError, TimeoutError) as error:
        _log.info("could not %s: %s", purpose, str(error) or "no answer in time")


async def paced(user_ids: Iterable[str]) -> AsyncIterator[str]:
    """A large team gets no burst: with the steady pace, a few restarts would use up the quota."""
    wanted = list(user_ids)
    for number, user_id in enumerate(wanted):
        if number and len(wanted) > _LOOK_UPS_AT_ONCE:
            await asyncio.sleep(_LOOK_UP_SECONDS)
        yield user_id


class BackgroundCalls:
    """Runs calls that nothing depends on, so that they never hold up the stream of events."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def start(self, call: Callable[[], Awaitable[None]]) -> None:
        task = asyncio.create_task(self._run(call))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    @staticmethod
    async def _run(call: Callable[[], Awaitable[None]]) -> None:
        try:
            await call()
        except Exception:
            _log.exception("a background call failed")


async def until_one_ends(*jobs: Coroutine[object, object, object]) -> None:
    """Run them side by side. Raises what the first to end raised, and cancels the others."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in tasks:
        if task in done:
            task.result()


class Backlog:
    """Events that may need a look-up. They are handled in order, and no click waits for them."""

    def __init__(self) -> None:
        self._waiting: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue(_MOST_WAITING)

    async def add(self, handle: Callable[[], Awaitable[None]]) -> None:
        await self._waiting.put(handle)

    async def run(self) -> NoReturn:
        while True:
            handle = await self._waiting.get()
            await handle()
