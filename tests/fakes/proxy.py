"""The owner's HTTPS proxy, in front of a chat's stand-in."""

import asyncio
import base64
from contextlib import asynccontextmanager, suppress

LOGIN = "me:hunter2"


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
    writer.close()


@asynccontextmanager
async def proxy_to(port):
    """Tunnels to that port and nowhere else. Gives its address, and the ports it calls from."""
    ports, tunnels = set(), []
    login = b"Proxy-Authorization: Basic " + base64.b64encode(LOGIN.encode())

    async def tunnel(reader, writer):
        tunnels.append(asyncio.current_task())
        head = await reader.readuntil(b"\r\n\r\n")
        if not (head.startswith(f"CONNECT 127.0.0.1:{port} ".encode()) and login in head):
            writer.write(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
            writer.close()
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        ports.add(far_writer.get_extra_info("sockname")[1])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", ports
        await asyncio.gather(*tunnels)
