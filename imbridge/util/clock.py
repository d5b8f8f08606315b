"""Time, as the core reads it."""

import asyncio
import time


class Clock:
    """The time of day. A test gives the bridge its own."""

    def now(self) -> float:
        """Unix time."""
        return time.time()


SYSTEM_CLOCK = Clock()


def monotonic() -> float:
    """For durations. It is the event loop's time, so that it agrees with every timer."""
    return asyncio.get_running_loop().time()


class Stopwatch:
    """The time of day, for a deadline. It counts a machine's sleep, and is never set back."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._offset = clock.now() - monotonic()

    def now(self) -> float:
        return max(self._clock.now(), self._offset + monotonic())
