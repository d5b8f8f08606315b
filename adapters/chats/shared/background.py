"""Calls that nothing depends on, such as a reaction or the answer to a click."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from imbridge.ports.chat import ChatError

_log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 5


@asynccontextmanager
async def best_effort(purpose: str) -> AsyncIterator[None]:
    """Give the block a few seconds, and carry on if the platform will not do it."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            yield
    except (ChatError, TimeoutError) as error:
        _log.info("could not %s: %s", purpose, str(error) or "no answer in time")


class BackgroundCalls:
    """Runs such calls beside the stream of events, so that they never hold it up."""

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
