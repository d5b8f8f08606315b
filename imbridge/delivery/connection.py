"""Keep one chat connected, and know whether it is."""

import asyncio
import logging
from collections.abc import Callable
from typing import Literal

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential_jitter

from imbridge.delivery.sender import OutboxSender
from imbridge.plugins import about_table
from imbridge.ports.chat import BadCredentials, ChatError, Listener, RetryAfter
from imbridge.util.background import cancel
from imbridge.util.clock import Clock, monotonic

log = logging.getLogger(__name__)

State = Literal["connecting", "connected", "reconnecting", "refused", "ended"]

_STEADY_SECONDS = 30  # a connection that lasted this long starts the backoff afresh
_CLOCK_CHECK_SECONDS = 2
_SLEEP_SECONDS = 20
_BACKOFF = wait_exponential_jitter(multiplier=0.25, max=30, jitter=0.25)


class Connection:
    """Keeps one chat connected, and reconnects it."""

    def __init__(
        self, name: str, sender: OutboxSender, on_open: Callable[[], None], clock: Clock
    ) -> None:
        self._clock = clock
        self.name = name
        self.state: State = "connecting"
        self.bot = ""
        self.error = ""
        self.last_sign: float | None = None  # Unix time
        self.tried = asyncio.Event()  # the first try has worked or failed
        self._sender = sender
        self._on_open = on_open

    def alive(self) -> None:
        if self.state != "connected":
            log.info("Connected to %s as %s", self.name, self.bot)
        self._sender.connected = True
        self.state, self.error, self.last_sign = "connected", "", self._clock.now()
        self.tried.set()

    async def run(self, listener: Listener) -> None:
        """Returns only when the credentials are refused, or there will be no more input."""
        retrying = AsyncRetrying(
            retry=retry_if_exception(_may_pass), wait=_delay, before_sleep=self._failed
        )
        try:
            while self.state != "ended":
                await retrying(self._stay_connected, listener)
        except BadCredentials as error:
            self.state, self.error = "refused", about_table(self.name, error)
            self._sender.opened.clear()
        finally:
            self.tried.set()

    async def _stay_connected(self, listener: Listener) -> None:
        chat = self._sender.chat
        if not self._sender.opened.is_set():
            self.bot = await chat.open()
            self._sender.opened.set()
            self._on_open()
        began = monotonic()
        listening = asyncio.create_task(chat.listen(listener))
        try:
            if await _ends_before_suspend(listening, self._clock):
                listening.result()
                self.state = "ended"
            else:
                self._lost("the machine was asleep")
        except ChatError as error:
            steady = monotonic() - began >= _STEADY_SECONDS
            if not steady or isinstance(error, BadCredentials | RetryAfter):
                raise
            self._lost(str(error))
        finally:
            await cancel(listening)

    def _failed(self, attempt: RetryCallState) -> None:
        error = attempt.outcome.exception() if attempt.outcome else None
        if not isinstance(error, ChatError):
            log.error("The connection to %s failed", self.name, exc_info=error)
        self._lost(about_table(self.name, error))

    def _lost(self, reason: str) -> None:
        if (self.state, self.error) != ("reconnecting", reason):
            log.warning("Reconnecting to %s: %s", self.name, reason)
        self.state, self.error = "reconnecting", reason
        self._sender.connected = False
        self.tried.set()


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, BadCredentials)


def _delay(attempt: RetryCallState) -> float:
    error = attempt.outcome.exception() if attempt.outcome else None
    return max(_BACKOFF(attempt), error.seconds if isinstance(error, RetryAfter) else 0)


async def _ends_before_suspend(listening: asyncio.Task[None], clock: Clock) -> bool:
    """After a laptop's sleep a socket looks open but is dead. A jump in time shows it."""
    while not listening.done():
        before = clock.now()
        await asyncio.wait([listening], timeout=_CLOCK_CHECK_SECONDS)
        if not listening.done() and clock.now() - before > _SLEEP_SECONDS:
            return False
    return True
