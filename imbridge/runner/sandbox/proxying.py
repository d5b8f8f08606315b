"""One connection from a sandbox: an HTTP request, a tunnel, or the bytes for a loopback port."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass

import h11
from yarl import URL

from imbridge.runner.sandbox.hosts import Destination
from imbridge.runner.sandbox.routes import Streams, Upstream

_CHUNK = 2**16
_REQUEST_SECONDS = 60
_NOT_FORWARDED = (
    *(b"host", b"connection", b"keep-alive", b"upgrade"),
    *(b"proxy-connection", b"proxy-authorization"),
)


class ProxyError(Exception):
    """The proxy answers a request with an HTTP error."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True, slots=True)
class Route:
    """An open connection to a destination, direct or through another proxy."""

    streams: Streams
    upstream: Upstream | None  # what the streams lead to, if not to the host itself


Reach = Callable[[Destination, str], Awaitable[Route]]
"""Takes the scheme too. Raises `ProxyError`."""


async def serve_proxy(client: Streams, reach: Reach) -> None:
    reader, writer = client
    incoming = h11.Connection(h11.SERVER)
    try:
        request, wanted = await _read_request(incoming, reader)
        tunnel = request.method == b"CONNECT"
        route = await reach(wanted, "https" if tunnel else "http")
    except ProxyError as rejection:
        writer.write(_rejection(rejection))
        return
    try:
        if tunnel:
            await _tunnel(client, route, wanted, incoming.trailing_data[0])
        else:
            sending = _forward(request, incoming, reader, route)
            await _until_either_ends(sending, _copy_stream(route.streams[0], writer))
    finally:
        route.streams[1].close()


async def splice(one: Streams, other: Streams) -> None:
    """Until both have finished sending, or either fails."""
    async with asyncio.TaskGroup() as both:
        both.create_task(_copy_stream(one[0], other[1]))
        both.create_task(_copy_stream(other[0], one[1]))


async def _read_request(
    incoming: h11.Connection, reader: asyncio.StreamReader
) -> tuple[h11.Request, Destination]:
    with suppress(ValueError, h11.ProtocolError):
        async with asyncio.timeout(_REQUEST_SECONDS):
            request = await _next_event(incoming, reader)
        if isinstance(request, h11.Request):
            target = request.target.decode()
            wanted = Destination.parse(target)
            understood = request.method == b"CONNECT" or target.startswith("http://")
            if understood and wanted.port and "*" not in wanted.host:
                return request, wanted
    raise ProxyError(400, "imbridge's proxy takes CONNECT HOST:PORT, or an http:// URL")


async def _tunnel(client: Streams, route: Route, wanted: Destination, early: bytes) -> None:
    if route.upstream:
        headers = [(b"Host", str(wanted).encode()), *route.upstream.headers]
        request = h11.Request(method="CONNECT", target=str(wanted), headers=headers)
        route.streams[1].write(h11.Connection(h11.CLIENT).send(request))
        answer = await route.streams[0].readuntil(b"\r\n\r\n")
        if not answer.partition(b" ")[2].startswith(b"2"):
            # Further requests on this connection would reach that proxy unchecked.
            status = answer.partition(b" ")[2][:3].decode("ascii", "replace")
            client[1].write(_rejection(ProxyError(502, f"your proxy answered {status!r}")))
            return
    client[1].write(b"HTTP/1.1 200 Connection established\r\n\r\n")
    route.streams[1].write(early)
    await splice(client, route.streams)


async def _forward(
    request: h11.Request, incoming: h11.Connection, reader: asyncio.StreamReader, route: Route
) -> None:
    """Exactly one request, because the next on this connection could be for another host."""
    url = URL(request.target.decode(), encoded=True)
    host = str(url.host_port_subcomponent)
    headers = [
        (b"Host", host.encode()),
        (b"Connection", b"close"),
        *(route.upstream.headers if route.upstream else ()),
        *(pair for pair in request.headers.raw_items() if _is_forwarded(pair[0], request)),
    ]
    target = f"http://{host}{url.raw_path_qs}" if route.upstream else url.raw_path_qs
    outgoing, writer = h11.Connection(h11.CLIENT), route.streams[1]
    event: h11.Event = h11.Request(method=request.method, target=target, headers=headers)
    while not isinstance(event, h11.EndOfMessage):
        writer.write(outgoing.send(event) or b"")
        await writer.drain()
        event = await _next_event(incoming, reader)
    writer.write(outgoing.send(h11.EndOfMessage()))
    await reader.read(1)  # returns when the client leaves, or begins another request


def _is_forwarded(header: bytes, request: h11.Request) -> bool:
    if header.lower() == b"content-length":  # with both, two readers could differ on the end
        return b"transfer-encoding" not in dict(request.headers)
    return header.lower() not in _NOT_FORWARDED


async def _next_event(incoming: h11.Connection, reader: asyncio.StreamReader) -> h11.Event:
    while not isinstance(event := incoming.next_event(), h11.Event):
        incoming.receive_data(await reader.read(_CHUNK))
    return event


async def _copy_stream(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while data := await source.read(_CHUNK):
        sink.write(data)
        await sink.drain()
    if sink.can_write_eof():
        sink.write_eof()
    else:
        sink.close()


async def _until_either_ends(*work: Coroutine[None, None, None]) -> None:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(each) for each in work]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()


def _rejection(rejection: ProxyError) -> bytes:
    """The reason is in the status line too, which is all that many programs show."""
    reason = str(rejection).encode("ascii", "replace")
    head = b"HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
    return head % (rejection.status, reason, len(reason) + 1) + reason + b"\n"
