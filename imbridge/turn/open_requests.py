"""Requests that further pieces of their message can still join."""

import asyncio
from collections import OrderedDict

from imbridge.common.values import Request
from imbridge.util.clock import monotonic

_PATIENCE_SECONDS = 1
_MOST_OPEN = 200  # a piece comes within moments, so older ones need no place


class OpenRequests:
    """A request is open from when it is stored until its prompt is built."""

    def __init__(self) -> None:
        self._ready_at: OrderedDict[str, float] = OrderedDict()
        self._grown: dict[str, Request] = {}

    def __contains__(self, request: Request) -> bool:
        return request.id in self._ready_at

    def open(self, request: Request, *, expect_more: bool) -> None:
        self._ready_at[request.id] = monotonic() + _PATIENCE_SECONDS * expect_more
        if len(self._ready_at) > _MOST_OPEN:
            self._ready_at.popitem(last=False)

    def update(self, request: Request) -> None:
        self._grown[request.id] = request

    async def close(self, request: Request) -> Request | None:
        """Wait for pieces that may be on their way. Returns the whole request, if any came."""
        while (left := self._ready_at.get(request.id, 0) - monotonic()) > 0:
            await asyncio.sleep(left)
        self._ready_at.pop(request.id, None)
        return self._grown.pop(request.id, None)
