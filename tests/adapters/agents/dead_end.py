"""A proxy that leads nowhere, so that no CLI under test reaches its vendor or downloads a tool."""

import asyncio
import re
from contextlib import asynccontextmanager, closing

from imbridge.runner.sandbox.proxying import splice

# Qwen Code ignores NO_PROXY, and comes here for its scripted model.
_TO_LOOPBACK = re.compile(r"CONNECT 127\.0\.0\.1:(\d+) ")


@asynccontextmanager
async def dead_end(environ, requests):
    """Names itself in `environ`, and adds the first line of each request to `requests`."""
    connections = []

    async def serve(reader, writer):
        with closing(writer):
            request = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()[0]
            requests.append(request)
            if not (local := _TO_LOOPBACK.match(request)):
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            try:
                model = await asyncio.open_connection("127.0.0.1", int(local[1]))
            except ConnectionRefusedError:
                writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
                return
            with closing(model[1]):
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await splice((reader, writer), model)

    def connected(reader, writer):
        connections.append(asyncio.create_task(serve(reader, writer)))

    server = await asyncio.start_server(connected, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    environ.update(HTTP_PROXY=url, HTTPS_PROXY=url, NO_PROXY="127.0.0.1,localhost")
    try:
        yield
    finally:
        server.close()
        for connection in connections:
            connection.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
