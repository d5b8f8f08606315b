"""Keep within a platform's quotas."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from imbridge.ports.chat import Quota
from imbridge.util.clock import monotonic

_RECHECK_SECONDS = 0.05


class Window:
    """One quota. A request counts from its end, since the platform may have seen it that late."""

    def __init__(self, quota: Quota) -> None:
        self._quota = quota
        self._ended: deque[float] = deque()
        self._under_way = 0

    def used(self) -> float:
        """The share of the quota that is taken."""
        while self._ended and self._ended[0] <= monotonic() - self._quota.seconds:
            self._ended.popleft()
        return (len(self._ended) + self._under_way) / self._quota.count

    def delay(self) -> float:
        if self.used() < 1:
            return 0
        if not self._ended:
            return _RECHECK_SECONDS
        return self._ended[0] + self._quota.seconds - monotonic()

    def begin(self) -> None:
        self._under_way += 1

    def end(self) -> None:
        self._under_way -= 1
        self._ended.append(monotonic())


class Pacer:
    """One room's quotas, and those that it shares with every other room."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self._windows = windows
        self._held_until = 0.0

    def delay(self) -> float:
        held = self._held_until - monotonic()
        return max(0, held, *(window.delay() for window in self._windows))

    def has_quota_left(self) -> bool:
        """Status may use the first half of a quota; the rest is kept for cards and answers."""
        return not self.delay() and all(window.used() < 0.5 for window in self._windows)

    def hold(self, seconds: float) -> None:
        self._held_until = max(self._held_until, monotonic() + seconds)

    @contextmanager
    def request(self) -> Iterator[None]:
        for window in self._windows:
            window.begin()
        try:
            yield
        finally:
            for window in self._windows:
                window.end()
