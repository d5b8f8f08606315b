"""One connection to the NATS server. It never reconnects, so nothing old is sent later."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api

from imbridge.fleet.link.keys import Login
from imbridge.util.background import wait_at_most

log = logging.getLogger(__name__)

UP, DOWN = "up", "down"  # a stream each way, with one subject and one consumer of the same name
INBOX = "in"  # all that a runner may subscribe to
STREAM_BYTES = 2 * 2**20

_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 1
_MOST_UNACKNOWLEDGED = 8  # frames, which a heartbeat's reply may have to wait behind
_MOST_PENDING = 256  # messages that have arrived and are not read yet


class LinkDown(Exception):
    """What was being sent may have arrived, or not."""


class LoginRefused(LinkDown):
    """The server does not know the key."""


class NoBridge(LinkDown):
    """Nothing listens on the subject, so the request has not arrived."""


@dataclass(frozen=True, slots=True)
class Broker:
    """Where the NATS server is."""

    url: str
    certificate: bytes = b""  # DER; with this, no other server is trusted

    def tls(self) -> ssl.SSLContext | None:
        if not self.url.startswith(("tls:", "wss:")):
            return None
        if not self.certificate:
            return ssl.create_default_context()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=self.certificate)
        return context


class Connection:
    """Its methods raise `LinkDown`."""

    def __init__(self, client: Client, closed: asyncio.Event) -> None:
        self._closed = closed
        self._client = client
        self._streams = client.jetstream()

    async def wait_closed(self) -> None:
        while not self._client.is_closed:  # it does not say so if its last write has failed
            await wait_at_most(self._closed, _CLOSE_SECONDS)

    async def request(self, subject: str, message: bytes, seconds: float) -> bytes:
        with _translated():
            return (await self._client.request(subject, message, seconds)).data

    async def answer(self, subject: str, reply_to: Callable[[bytes], bytes | None]) -> None:
        async def handle(request: Msg) -> None:
            if (reply := reply_to(request.data)) and request.reply:
                await request.respond(reply)

        with _translated():
            await self._client.subscribe(subject, cb=handle, pending_msgs_limit=_MOST_PENDING)

    async def create_stream(self, name: str, redeliver_seconds: float) -> None:
        """In memory: a frame is of use only while both ends of its session are alive."""
        stream = api.StreamConfig(
            name=name,
            subjects=[name],
            retention=api.RetentionPolicy.WORK_QUEUE,
            storage=api.StorageType.MEMORY,
            discard=api.DiscardPolicy.NEW,
            max_bytes=STREAM_BYTES,
        )
        consumer = api.ConsumerConfig(
            durable_name=name,
            deliver_subject=f"{INBOX}.{name}",
            ack_wait=redeliver_seconds,
            max_ack_pending=_MOST_UNACKNOWLEDGED,
        )
        with _translated():
            await self._streams.add_stream(stream)
            await self._streams.add_consumer(name, consumer)

    async def publish(self, stream: str, frame: bytes) -> None:
        with _translated():
            await self._streams.publish(stream, frame)

    async def consume(self, stream: str, receive: Callable[[bytes], None]) -> None:
        async def handle(frame: Msg) -> None:
            receive(frame.data)
            if frame.reply:
                await frame.ack()

        with _translated():
            await self._client.subscribe(
                f"{INBOX}.{stream}", cb=handle, pending_msgs_limit=_MOST_PENDING
            )


@asynccontextmanager
async def connected(broker: Broker, login: Login) -> AsyncIterator[Connection]:
    client, closed = _client_for(broker.url), asyncio.Event()
    errors: list[Exception] = []

    async def on_error(error: Exception) -> None:
        errors[:] = [error]
        if client.is_connected and not isinstance(error, OSError):  # a cut is told elsewhere
            is_bug = not isinstance(error, nats.errors.Error)
            log.error("On the connection to NATS: %s", error, exc_info=error if is_bug else None)

    async def on_closed() -> None:
        closed.set()

    try:
        with _translated(errors):
            async with asyncio.timeout(_CONNECT_SECONDS):
                await client.connect(
                    broker.url,
                    error_cb=on_error,
                    closed_cb=on_closed,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                    connect_timeout=_CONNECT_SECONDS,
                    tls=await asyncio.to_thread(broker.tls),
                    nkeys_seed_str=login.seed,
                    inbox_prefix=INBOX,
                )
        yield Connection(client, closed)
    finally:
        with suppress(LinkDown), _translated():
            async with asyncio.timeout(_CLOSE_SECONDS):
                await client.close()


def _client_for(url: str) -> Client:
    if not url.startswith("wss:"):
        return Client()
    from imbridge.fleet.link.websocket import WebSocketClient

    return WebSocketClient()


@contextmanager
def _translated(causes: list[Exception] | None = None) -> Iterator[None]:
    try:
        with _cancellable():
            yield
    except (nats.errors.Error, OSError) as error:
        cause = causes[0] if causes else error
        if "authorization violation" in str(cause).lower():
            raise LoginRefused("the server does not know this key") from error
        if isinstance(cause, nats.errors.NoRespondersError):
            raise NoBridge("the server is up, but the bridge does not answer") from error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise LinkDown(f"its certificate is not trusted: {cause.verify_message}") from error
        raise LinkDown(str(cause).removeprefix("nats: ") or "no answer in time") from error


@contextmanager
def _cancellable() -> Iterator[None]:
    """In Python 3.11, nats-py loses a cancel that comes together with its answer."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError
