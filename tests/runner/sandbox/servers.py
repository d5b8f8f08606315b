"""Servers on loopback that stand for the world outside a sandbox."""

import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Served:
    port: int = 0
    requests: list = field(default_factory=list)

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"


@asynccontextmanager
async def web_server():
    """Answers with the request's method and path, or with its body if it has one."""
    served = Served()

    async def answer(request):
        served.requests.append(request)
        if request.headers.get("Expect"):
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await request.content.read()
        return web.Response(body=body or f"{request.method} {request.raw_path}\n".encode())

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    served.port = runner.addresses[0][1]
    try:
        yield served
    finally:
        await runner.cleanup()


@asynccontextmanager
async def owners_proxy():
    """Answers for every host itself, keeps connections alive, and has no tunnel to `blocked.*`."""
    served = Served()

    async def answer(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                served.requests.append(head)
                if head.startswith("CONNECT blocked."):
                    writer.write(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
                elif head.startswith("CONNECT"):
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nproxied\n")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        served.port = server.sockets[0].getsockname()[1]
        yield served
