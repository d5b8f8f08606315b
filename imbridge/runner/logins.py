"""Which running agents may still hold a login that has been refused."""

import math
from itertools import count


class Logins:
    """An agent reads its key when it starts, and nothing says when the owner replaces that.

    So after a refusal each turn gets a new process, until one of them is accepted. Processes that
    are older than that one, spares among them, are not used again.
    """

    def __init__(self) -> None:
        self._starts = count()
        self._oldest_usable: dict[str, float] = {}  # by agent
        self._last_refusal: dict[str, int] = {}  # as a place among the starts

    def starting(self) -> int:
        """The number of a process that is about to read its login."""
        return next(self._starts)

    def is_usable(self, agent: str, start: int) -> bool:
        return start >= self._oldest_usable.get(agent, 0)

    def answered(self, agent: str, start: int, *, refused: bool) -> None:
        if refused:
            self._oldest_usable[agent] = math.inf
            self._last_refusal[agent] = next(self._starts)
        elif self._oldest_usable.get(agent) == math.inf and start > self._last_refusal[agent]:
            self._oldest_usable[agent] = start
