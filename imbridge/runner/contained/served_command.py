"""A command that the bridge itself has the command server run, with no client process between."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import BinaryIO, Self

from imbridge.common.paths import socket_address
from imbridge.ports.process import LINE_LIMIT, Command
from imbridge.runner.process import FINAL_OUTPUT_SECONDS, STOP_SECONDS, TAIL_BYTES
from imbridge.runner.scripts.command_client import request

_KILLED = 128 + signal.SIGKILL


class _Tail(asyncio.Protocol):
    """Keeps the end of a stream."""

    def __init__(self) -> None:
        self.data = b""
        self.closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.data = (self.data + data)[-TAIL_BYTES:]

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


class ServedCommand:
    """Implements `Process`. The server ends the command if its connection closes."""

    def __init__(
        self,
        server: socket.socket,
        stdin: asyncio.StreamWriter,
        stdout: asyncio.StreamReader,
        stderr: _Tail,
        pipes: Sequence[asyncio.ReadTransport],
        at_exit: Callable[[], None],
    ) -> None:
        self.stdin, self.stdout = stdin, stdout
        self._server, self._stderr, self._pipes = server, stderr, pipes
        self._status = asyncio.create_task(self._read_status())
        self._status.add_done_callback(lambda _: at_exit())

    @classmethod
    async def start(cls, address: Path, command: Command, at_exit: Callable[[], None]) -> Self:
        """The command's folder is named as the sandbox knows it."""
        words = (str(command.cwd), *map("=".join, command.env.items()), "", *command.argv)
        if any("\0" in word for word in words):  # which separates them
            raise ValueError("embedded null byte")
        loop = asyncio.get_running_loop()
        with ExitStack() as on_failure, ExitStack() as theirs:
            server = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            server.setblocking(False)
            with socket_address(address) as name:
                await loop.sock_connect(server, name)
            their_in, our_in = _pipe(theirs, on_failure)
            our_out, their_out = _pipe(on_failure, theirs)
            our_err, their_err = _pipe(on_failure, theirs)

            stdout = asyncio.StreamReader(LINE_LIMIT)
            writing, flow = await loop.connect_write_pipe(
                lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), our_in
            )
            on_failure.callback(writing.close)
            output, _ = await loop.connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(stdout), our_out
            )
            on_failure.callback(output.close)
            errors, stderr = await loop.connect_read_pipe(_Tail, our_err)
            on_failure.callback(errors.close)

            streams = [each.fileno() for each in (their_in, their_out, their_err)]
            socket.send_fds(server, [b"\0"], streams)
            await loop.sock_sendall(server, request("run", *words))
            on_failure.pop_all()
        stdin = asyncio.StreamWriter(writing, flow, None, loop)
        return cls(server, stdin, stdout, stderr, (output, errors), at_exit)

    @property
    def stderr_tail(self) -> str:
        return self._stderr.data.decode(errors="replace")

    @property
    def exited(self) -> bool:
        return self._status.done()

    async def wait(self) -> int:
        status = await asyncio.shield(self._status)
        with suppress(TimeoutError):
            async with asyncio.timeout(FINAL_OUTPUT_SECONDS):
                await self._stderr.closed.wait()
        return status

    async def stop(self) -> None:
        with suppress(OSError):  # it has ended already
            self._server.send(bytes([signal.SIGTERM]))
        with suppress(TimeoutError):
            async with asyncio.timeout(STOP_SECONDS):
                await self.wait()
        with suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        await asyncio.shield(self._status)
        for pipe in self._pipes:
            pipe.close()

    async def _read_status(self) -> int:
        """There is none if the server has failed, and has taken the command with it."""
        with self._server, closing(self.stdin), suppress(OSError):
            if status := await asyncio.get_running_loop().sock_recv(self._server, 1):
                return status[0]
        return _KILLED


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    """Each end is closed with its stack."""
    reading, writing = os.pipe()
    return (
        reader.enter_context(os.fdopen(reading, "rb", 0)),
        writer.enter_context(os.fdopen(writing, "wb", 0)),
    )
