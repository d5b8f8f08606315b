"""Tell whoever is listening that something has changed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")


class Signal(Generic[T]):
    """Listeners are called at once, so they only take note: they set an event, say."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[T], object]] = []

    @contextmanager
    def connected(self, listener: Callable[[T], object]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def send(self, value: T) -> None:
        for listener in self._listeners:
            listener(value)
