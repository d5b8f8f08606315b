"""A running program whose descendants end with it."""

import asyncio
import fcntl
import os
import signal
import sys
from asyncio.subprocess import SubprocessStreamProtocol
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import cast

from imbridge.ports.process import LINE_LIMIT, Command

_STDERR = 2
_TAIL_BYTES = 8192
_STOP_SECONDS = 8  # longer than the reaper takes to give up
_LAST_WORDS_SECONDS = 2


class _Pipes(SubprocessStreamProtocol):
    def __init__(self, at_exit: Callable[[], None]) -> None:
        super().__init__(LINE_LIMIT, asyncio.get_running_loop())
        self.tail = b""
        self.exited = asyncio.Event()
        self.stderr_closed = asyncio.Event()
        self._at_exit = at_exit

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == _STDERR:
            self.tail = (self.tail + cast(bytes, data))[-_TAIL_BYTES:]
        else:
            super().pipe_data_received(fd, data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        super().pipe_connection_lost(fd, exc)
        if fd == _STDERR:
            self.stderr_closed.set()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()
        self._at_exit()


class ProcessTree:
    """Implements `Process`, for a command that is either the reaper or bubblewrap."""

    def __init__(self, transport: asyncio.SubprocessTransport, pipes: _Pipes) -> None:
        self._transport = transport
        self._pipes = pipes

    @classmethod
    async def start(
        cls, command: Command, at_exit: Callable[[], None], pass_fds: Sequence[int] = ()
    ) -> "ProcessTree":
        transport, pipes = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Pipes(at_exit),
            *command.argv,
            env=command.env,
            cwd=command.cwd,
            pass_fds=pass_fds,
            start_new_session=True,  # away from the owner's terminal
        )
        return cls(transport, pipes)

    @classmethod
    async def start_bubblewrap(
        cls, bwrap: str, options: Sequence[str], command: Command, at_exit: Callable[[], None]
    ) -> "ProcessTree":
        """Start it on a lifeline: a pipe whose closing makes the kernel kill its process group.

        `--die-with-parent` alone misses a parent that dies while the sandbox is being built.
        Bubblewrap can run nothing until it has its options, and gets them once the line is tied.
        """
        with ExitStack() as handed_over, ExitStack() as on_failure:
            lifeline, held_end = os.pipe()
            held = os.fdopen(held_end, "wb")
            options_in, options_out = os.pipe()
            on_failure.callback(held.close)
            handed_over.callback(os.close, lifeline)
            sender = handed_over.enter_context(os.fdopen(options_out, "wb"))

            def let_go() -> None:
                held.close()
                at_exit()

            argv = (bwrap, "--sync-fd", str(lifeline), "--args", str(options_in), "--")
            try:
                whole = Command((*argv, *command.argv), command.env, command.cwd)
                tree = await cls.start(whole, let_go, (lifeline, options_in))
            finally:
                os.close(options_in)
            with suppress(ProcessLookupError, BrokenPipeError), sender:  # `wait` reports its end
                _kill_group_on_close(lifeline, tree._transport.get_pid())
                sender.write(b"".join(os.fsencode(option) + b"\0" for option in options))
            on_failure.pop_all()
        return tree

    @property
    def stdin(self) -> asyncio.StreamWriter:
        return cast(asyncio.StreamWriter, self._pipes.stdin)

    @property
    def stdout(self) -> asyncio.StreamReader:
        return cast(asyncio.StreamReader, self._pipes.stdout)

    @property
    def stderr_tail(self) -> str:
        return self._pipes.tail.decode(errors="replace")

    @property
    def exited(self) -> bool:
        return self._pipes.exited.is_set()

    async def wait(self) -> int:
        await self._pipes.exited.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORDS_SECONDS):
                await self._pipes.stderr_closed.wait()
        return cast(int, self._transport.get_returncode())

    async def stop(self) -> None:
        self._signal(signal.SIGTERM)
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                await self.wait()
        except TimeoutError:
            self._signal(signal.SIGKILL)
            await self.wait()
        self._transport.close()

    def _signal(self, number: int) -> None:
        # Not `send_signal`, which may reap the process before asyncio learns its status.
        if self._transport.get_returncode() is None:
            with suppress(ProcessLookupError):
                os.kill(self._transport.get_pid(), number)


def _kill_group_on_close(pipe: int, group: int) -> None:
    if sys.platform == "linux":
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
