"""The network between a runner and one port outside its namespace, with its faults."""

import asyncio
from contextlib import closing, suppress

from imbridge.util.background import Background


class Wire:
    def __init__(self, port):
        self.port = port
        self.up, self.down = bytearray(), bytearray()  # all that has crossed, if `records`
        self.records = False
        self._is_cut = False
        self._flowing = {"up": asyncio.Event(), "down": asyncio.Event()}
        self._waiting = {"up": 0, "down": 0}
        self._connections = Background()
        self._server = None
        self.heal()

    async def serve(self, listener):
        """Take connections on this socket, in place of the last one."""
        if self._server:
            self._server.close()
        self._server = await asyncio.start_server(self._connected, sock=listener)

    async def cut(self):
        """Both ends notice at once, and what was held back is lost."""
        self._is_cut = True
        await self._connections.close()

    def stall(self, *directions):
        """Nothing arrives until `heal`, and neither end is told."""
        for direction in directions or self._flowing:
            self._flowing[direction].clear()

    def holds(self, direction):
        return self._waiting[direction] > 0

    def heal(self):
        self._is_cut = False
        for flowing in self._flowing.values():
            flowing.set()

    async def close(self):
        if self._server:
            self._server.close()
        await self._connections.close()

    def _connected(self, reader, writer):
        if self._is_cut:
            writer.close()
        else:
            self._connections.start(self._relay(reader, writer))

    async def _relay(self, reader, writer):
        with closing(writer), suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.port)
            with closing(far_writer):
                await asyncio.gather(
                    self._copy("up", reader, far_writer), self._copy("down", far_reader, writer)
                )

    async def _copy(self, direction, reader, writer):
        with closing(writer), suppress(OSError):
            while True:
                data = await reader.read(2**16)
                self._waiting[direction] += 1
                try:
                    await self._flowing[direction].wait()
                finally:
                    self._waiting[direction] -= 1
                if not data:
                    return
                if self.records:
                    getattr(self, direction).extend(data)
                writer.write(data)
                await writer.drain()
