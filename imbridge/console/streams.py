"""Tell open pages when to load their screen again.

A stream carries no content. So a page always shows the present state, and after a cut or a
restart it has nothing to catch up on.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus

from aiohttp import web

from imbridge.approvals.approvals import Approvals
from imbridge.audit import AuditLog
from imbridge.console.visit import Refusal
from imbridge.ports.phrase import phrase
from imbridge.store.devices import Device
from imbridge.store.events import Events, TaskEvent

_MOST_STREAMS = 64
_MOST_FOR_A_DEVICE = 4  # browsers keep six connections to a host, and pages need some too
_TICK_SECONDS = 15  # keeps proxies from closing it, and times on the page up to date
_PAUSE_SECONDS = 0.05  # changes that come closer together are sent as one
_CHANGES_STATE = ("asked", "started", "ended")
_AUDITED = ("admin", "device")


@dataclass(eq=False, slots=True)
class _Stream:
    device: str
    task: str  # whose transcript is on the screen
    request: web.Request
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def is_open(self) -> bool:
        return not (self.request.transport is None or self.request.transport.is_closing())


class Streams:
    """The open streams of server-sent events, one for each tab that is in front."""

    def __init__(self, events: Events, approvals: Approvals, audit: AuditLog) -> None:
        self._events = events
        self._approvals = approvals
        self._audit = audit
        self._streams: set[_Stream] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(self._events.added.connected(self._event_added))
            stack.enter_context(self._events.drafted.connected(self._wake_readers))
            stack.enter_context(self._approvals.changed.connected(self._wake_all))
            stack.enter_context(self._audit.appended.connected(self._audited))
            yield
        self._wake_all()
        self._streams.clear()

    async def serve(
        self, request: web.Request, device: Device, task: str, check: Callable[[], object]
    ) -> web.StreamResponse:
        """Until the page goes, or `check` raises `Refusal`."""
        others = [each.device for each in self._streams if each.is_open]
        if len(others) >= _MOST_STREAMS or others.count(device.id) >= _MOST_FOR_A_DEVICE:
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, phrase("Too many pages are open."))
        stream = _Stream(device.id, task, request)
        headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        response = web.StreamResponse(headers=headers)
        self._streams.add(stream)
        try:
            with suppress(ConnectionError, Refusal):
                await response.prepare(request)
                while stream in self._streams:
                    check()
                    stream.changed.clear()
                    await response.write(b"data: changed\n\n")
                    await asyncio.sleep(_PAUSE_SECONDS)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(stream.changed.wait(), _TICK_SECONDS)
        finally:
            self._streams.discard(stream)
        return response

    def _event_added(self, event: TaskEvent) -> None:
        (self._wake_all if event.kind in _CHANGES_STATE else self._wake_readers)(event.task)

    def _audited(self, kind: str) -> None:
        if kind in _AUDITED:
            self._wake_all()

    def _wake_readers(self, task: str) -> None:
        for stream in self._streams:
            if stream.task == task:
                stream.changed.set()

    def _wake_all(self, _: object = None) -> None:
        for stream in self._streams:
            stream.changed.set()
