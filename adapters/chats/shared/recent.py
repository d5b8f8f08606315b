"""A cache that cannot grow without limit."""

from typing import Generic, TypeVar

V = TypeVar("V")


class Recent(Generic[V]):
    """The values that were set last, by id."""

    def __init__(self, most: int = 2000) -> None:
        self._most = most
        self._values: dict[str, V] = {}

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __setitem__(self, key: str, value: V) -> None:
        self._values.pop(key, None)
        self._values[key] = value
        if len(self._values) > self._most:
            del self._values[next(iter(self._values))]

    def get(self, key: str) -> V | None:
        return self._values.get(key)

    def pop(self, key: str) -> V | None:
        return self._values.pop(key, None)
