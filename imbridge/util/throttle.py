"""A limit on how often something may happen."""

from collections import OrderedDict, deque

from imbridge.util.clock import monotonic

_MOST_KEYS = 10_000  # strangers choose some of the keys


class Throttle:
    """A sliding window for each key."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._times: OrderedDict[str, deque[float]] = OrderedDict()

    def allows(self, key: str, most: int) -> bool:
        """Count one more, unless there have been `most` in the window."""
        now = monotonic()
        times = self._times.setdefault(key, deque())
        self._times.move_to_end(key)
        if len(self._times) > _MOST_KEYS:
            self._times.popitem(last=False)
        while times and times[0] <= now - self._seconds:
            times.popleft()
        if allowed := len(times) < most:
            times.append(now)
        return allowed
