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
