"""What the Telegram and Slack stand-ins share: a loopback server, faults and rate limits."""

import asyncio
import time
from abc import abstractmethod
from collections import Counter, defaultdict, deque
from contextlib import contextmanager

from aiohttp import web

from tests.fakes.chat import FakeChat

JITTER = 0.25  # seconds by which requests that left on time may arrive bunched


class ServedChat(FakeChat):
    def __init__(self):
        super().__init__()
        self.rate_limits = True
        self.tls = None  # an `SSLContext`, set before entering, serves https
        self.unknown_methods = set()  # answered as a server that has never heard of them would
        self.held_methods = set()  # never answered
        self.down = False  # every request meets a 502
        self.rejects_markup = False
        self.removed_from = set()  # rooms that take nothing more from the bot
        self.calls = Counter()  # by method
        self.client_ports = set()  # from which requests came
        self.cards_held = 0
        self._hold = None
        self._faults = deque()
        self._sent_at = defaultdict(deque)
        self._by_id = {}

    @abstractmethod
    def routes(self): ...

    async def __aenter__(self):
        @web.middleware
        async def note_client(request, handler):
            if request.transport:
                self.client_ports.add(request.transport.get_extra_info("peername")[1])
            return bad_gateway(request) if self.down else await handler(request)

        @web.middleware
        async def hold_cards(request, handler):
            if not self._hold or b"Asked" not in await request.read():
                return await handler(request)
            stage, released = self._hold
            response = await handler(request) if stage == "receipt" else None
            self.cards_held += 1
            self.changed()
            await released.wait()
            return await handler(request) if response is None else response

        app = web.Application(client_max_size=64 * 2**20, middlewares=[note_client, hold_cards])
        app.add_routes(self.routes())
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self.tls).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    def fail(self, fault, times=1):
        assert fault in ("throttle", "error", "refuse", "drop")
        self._faults.extend([fault] * times)

    @contextmanager
    def holding_cards(self, stage):
        """Until the block ends, hold back each card's "receipt", or else its whole "request"."""
        assert stage in ("receipt", "request")
        _, released = self._hold = stage, asyncio.Event()
        try:
            yield
        finally:
            self._hold = None
            released.set()

    def delete(self, message):
        """Someone deletes one of the bot's messages."""
        self.posted.remove(self._by_id.pop((message.room, message.id)))

    async def called(self, method):
        self.calls[method] += 1
        self.changed()
        if method in self.held_methods:
            await asyncio.Event().wait()

    def mend(self):
        """Forget the faults that are still to come."""
        self._faults.clear()

    def next_fault(self, room):
        if room in self.removed_from:
            return "refuse"
        return self._faults.popleft() if self._faults else None

    def keep(self, message):
        message.at = time.monotonic()
        message.first_buttons = dict(message.buttons)
        self.posted.append(message)
        self._by_id[message.room, message.id] = message
        self.changed()

    def find(self, room, message_id):
        return self._by_id.get((room, message_id))

    def violate(self, what):
        self.violations.append(what)
        self.changed()

    def wait_needed(self, *windows):
        """Count a request in each (name, count, seconds), or say how long it has to wait."""
        if not self.rate_limits:
            return 0
        now = time.monotonic()
        for name, count, seconds in windows:
            times = self._sent_at[name]
            while times and times[0] <= now - seconds + JITTER:
                times.popleft()
            if len(times) >= count:
                self.violate(f"more than {count} requests in {seconds} s for {name}")
                return int(times[0] + seconds - now) + 1
        for name, _, _ in windows:
            self._sent_at[name].append(now)
        return 0


def bad_gateway(request):
    """A page that quotes the address, as proxies' pages do."""
    return web.Response(
        status=502, text=f"<html>Bad Gateway: {request.path}</html>", content_type="text/html"
    )
