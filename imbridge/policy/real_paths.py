"""`os.path.realpath` for the hundreds of places that each call is judged against."""

import os


class RealPaths:
    """Looks at each folder once. Links may change, so one of these serves a single call."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def resolve(self, path: str | os.PathLike[str]) -> str:
        path = os.fspath(path)
        if path not in self._known:
            self._known[path] = self._resolve(path)
        return self._known[path]

    def _resolve(self, path: str) -> str:
        folder, _, name = path.rpartition("/")
        if not folder or name in ("", ".", ".."):
            return os.path.realpath(path)
        path = f"{self.resolve(folder).rstrip('/')}/{name}"
        return os.path.realpath(path) if os.path.islink(path) else path  # noqa: PTH114
