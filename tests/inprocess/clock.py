"""A clock that a test can put forward."""

import asyncio

from imbridge.util.clock import Clock

STEP_SECONDS = 5  # the bridge takes a much longer step for a sleep of the machine
ROUNDS_PER_STEP = 5  # of the event loop, for a timer to fire and its task to set the next one


class FakeClock(Clock):
    """Real time plus an offset. It also moves the running loop's time, and so every timer."""

    def __init__(self):
        self._ahead = self._loop_ahead = 0
        loop = asyncio.get_running_loop()
        real_time = loop.time
        loop.time = lambda: real_time() + self._loop_ahead

    def now(self):
        return super().now() + self._ahead

    async def advance(self, seconds):
        """Let time pass. Threads and processes get none of it, so wait for their work first."""
        while seconds > 0:
            step = min(seconds, STEP_SECONDS)
            seconds -= step
            self._ahead += step
            self._loop_ahead += step
            for _ in range(ROUNDS_PER_STEP):
                await asyncio.sleep(0)

    def jump(self, seconds):
        """Move only the time of day, as when the machine sleeps or the bridge is off."""
        self._ahead += seconds
