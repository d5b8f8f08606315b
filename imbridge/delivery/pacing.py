"""Keep within a platform's quotas."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from imbridge.ports.chat import Abilities, Place, Quota, RetryAfter
from imbridge.util.clock import monotonic

_RECHECK_SECONDS = 0.05
_STATUS_SHARE = 0.5  # of each quota; the rest is kept for cards and answers
_LONGEST_BOOKING = 30  # seconds


class Window:
    """One quota. A request counts from its end, since the platform may have seen it that late."""

    def __init__(
        self, quota: Quota, counted_until: deque[float], on_use: Callable[[], None]
    ) -> None:
        self._quota = quota
        self._on_use = on_use
        self._counted_until = counted_until  # a time for each request that has ended
        self._under_way = 0

    def used(self) -> float:
        """The share of the quota that is taken."""
        while self._counted_until and self._counted_until[0] <= monotonic():
            self._counted_until.popleft()
        return (len(self._counted_until) + self._under_way) / self._quota.count

    def delay(self) -> float:
        if self.used() < 1:
            return 0
        if not self._counted_until:
            return _RECHECK_SECONDS
        return self._counted_until[0] - monotonic()

    def begin(self) -> None:
        self._under_way += 1

    def end(self) -> None:
        self._under_way -= 1
        self._counted_until.append(monotonic() + self._quota.seconds)
        self._on_use()


class Pacer:
    """The quotas that one kind of request counts against."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self._windows = windows
        self._held_until = 0.0

    def delay(self) -> float:
        held = self._held_until - monotonic()
        return max(0, held, *(window.delay() for window in self._windows))

    def has_quota_left(self) -> bool:
        """For status."""
        return not self.delay() and all(each.used() < _STATUS_SHARE for each in self._windows)

    def hold(self, seconds: float) -> None:
        self._held_until = max(self._held_until, monotonic() + seconds)

    def begin(self) -> None:
        for window in self._windows:
            window.begin()

    def end(self) -> None:
        for window in self._windows:
            window.end()

    @contextmanager
    def request(self) -> Iterator[None]:
        self.begin()
        try:
            yield
        except RetryAfter as throttled:
            self.hold(throttled.seconds)
            raise
        finally:
            self.end()


class Quotas:
    """All of one chat's quotas."""

    def __init__(self, abilities: Abilities) -> None:
        self._abilities = abilities
        self.on_use: Callable[[], None] = lambda: None
        self._counted_until: dict[str, deque[float]] = {}  # by each window's name
        self._shared = self._windows("total", abilities.total_quotas)
        self._rooms: dict[str, Pacer] = {}
        edits = abilities.edit_quotas
        self._edits = Pacer(self._windows("edits", edits)) if edits else None
        self._edit_gap = max((q.seconds / (q.count * _STATUS_SHARE) for q in edits), default=0)
        self._booked_until = 0.0
        activity = abilities.activity_quotas
        self._activity = Pacer(self._windows("activity", activity)) if activity else None

    def activity_pacer(self, place: Place) -> Pacer:
        return self._activity or self.pacer(place, edit=False)

    def pacer(self, place: Place, *, edit: bool) -> Pacer:
        if edit and self._edits:
            return self._edits
        if place.room not in self._rooms:
            abilities = self._abilities
            quotas = abilities.direct_quotas if place.direct else abilities.group_quotas
            own = self._windows(f"room {place.room}", quotas)
            self._rooms[place.room] = Pacer([*own, *self._shared])
        return self._rooms[place.room]

    def book_status_edit(self) -> float | None:
        """Seconds until it may be made, or None if too many are booked.

        Tasks take turns. Otherwise they would use up a shared quota early, and then all freeze.
        """
        now = monotonic()
        wait = max(0, self._booked_until - now)
        if wait > _LONGEST_BOOKING:
            return None
        self._booked_until = now + wait + self._edit_gap
        return wait

    def in_use(self) -> dict[str, list[float]]:
        """For each window, how many more seconds each of its requests counts."""
        now = monotonic()
        return {
            name: [until - now for until in times if until > now]
            for name, times in self._counted_until.items()
            if times and times[-1] > now
        }

    def restore(self, in_use: Mapping[str, Sequence[float]], age: float) -> None:
        """Before any request, count those of an earlier run, which ended `age` seconds ago."""
        then = monotonic() - age
        for name, seconds in in_use.items():
            self._counted_until.setdefault(name, deque()).extend(then + each for each in seconds)

    def _windows(self, scope: str, quotas: Iterable[Quota]) -> list[Window]:
        named = {f"{scope}: {quota.count} in {quota.seconds} s": quota for quota in quotas}
        return [
            Window(quota, self._counted_until.setdefault(name, deque()), self._note_use)
            for name, quota in named.items()
        ]

    def _note_use(self) -> None:
        self.on_use()
