"""What the library raises, beside `Problem` itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from imbridge.common.errors import failure
from imbridge.common.results import Ending
from imbridge.ports.phrase import Problem


class Unreachable(Problem):
    """No bridge answers, or it stopped before it had answered."""

    def __init__(self, reason: str) -> None:
        super().__init__(failure(reason).reason)


class Denied(Problem):
    """The action is not approved, for whatever cause. `by` is who denied it, if anyone did."""

    def __init__(self, reason: str, ending: Ending = "failed", by: tuple[str, ...] = ()) -> None:
        super().__init__(failure(reason).reason)
        self.ending = ending
        self.by = by


@contextmanager
def as_denial() -> Iterator[None]:
    """So that a caller has one exception to handle, and no fault can pass for an approval."""
    try:
        yield
    except Problem as problem:
        ending: Ending = "unreachable" if isinstance(problem, Unreachable) else "failed"
        raise Denied(str(problem), ending) from problem
