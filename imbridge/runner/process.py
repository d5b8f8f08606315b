"""A running program whose descendants end with it."""

import asyncio
import os
import re
import signal
from asyncio.subprocess import SubprocessStreamProtocol
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar, cast

import psutil

from imbridge.ports.process import LINE_LIMIT, Command, Process

T = TypeVar("T")
AtExit = Callable[[int], Awaitable[None]]  # takes the id of the process that has ended

_STDERR = 2
TAIL_BYTES = 8192
STOP_SECONDS = 8  # longer than the reaper takes to give up
FINAL_OUTPUT_SECONDS = 2


class Started(Process, Protocol):
    """A process, as its launcher keeps it."""

    @property
    def exited(self) -> bool: ...


class _Pipes(SubprocessStreamProtocol):
    def __init__(self) -> None:
        super().__init__(LINE_LIMIT, asyncio.get_running_loop())
        self.tail = b""
        self.exited = asyncio.Event()
        self.stderr_closed = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == _STDERR:
            self.tail = (self.tail + cast(bytes, data))[-TAIL_BYTES:]
        else:
            super().pipe_data_received(fd, data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        super().pipe_connection_lost(fd, exc)
        if fd == _STDERR:
            self.stderr_closed.set()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


class ProcessTree:
    """Implements `Process`, for the reaper or bubblewrap."""

    def __init__(
        self, transport: asyncio.SubprocessTransport, pipes: _Pipes, at_exit: AtExit
    ) -> None:
        self._transport = transport
        self._pipes = pipes
        self._ending = asyncio.create_task(self._end(at_exit))

    @classmethod
    async def start(
        cls, command: Command, at_exit: AtExit, pass_fds: Sequence[int] = ()
    ) -> "ProcessTree":
        starting = asyncio.get_running_loop().subprocess_exec(
            _Pipes,
            *command.argv,
            env=command.env,
            cwd=command.cwd,
            pass_fds=pass_fds,
            start_new_session=True,  # away from the owner's terminal
        )
        transport, pipes = await _start_or_undo(starting, lambda started: _abort(started[0]))
        return cls(transport, pipes, at_exit)

    @classmethod
    async def start_bubblewrap(
        cls,
        bwrap: Sequence[str],
        options: Sequence[str],
        command: Command,
        at_exit: AtExit,
        pass_fds: Sequence[int] = (),
    ) -> "ProcessTree":
        with ExitStack() as on_failure:
            # In memory: if the bridge dies during this write, bubblewrap leaves its child waiting.
            info = on_failure.enter_context(os.fdopen(os.memfd_create("sandbox-info"), "rb"))

            async def empty_sandbox(group: int) -> None:
                # `--die-with-parent` misses a sandbox that is still being built.
                _kill_group(group)
                with info:
                    await _first_process_ended(os.pread(info.fileno(), 4096, 0))
                await at_exit(group)

            argv = (*bwrap, "--info-fd", str(info.fileno()), *options, "--", *command.argv)
            with Path("/proc/thread-self/stat").open("rb") as stat:  # entry.py reads and closes it
                env = {**command.env, "IMBRIDGE_PARENT_STAT": str(stat.fileno())}
                files = [info.fileno(), stat.fileno(), *pass_fds]
                tree = await cls.start(replace(command, argv=argv, env=env), empty_sandbox, files)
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
        return self._ending.done()

    async def wait(self) -> int:
        await asyncio.shield(self._ending)
        with suppress(TimeoutError):
            async with asyncio.timeout(FINAL_OUTPUT_SECONDS):
                await self._pipes.stderr_closed.wait()
        return cast(int, self._transport.get_returncode())

    async def stop(self) -> None:
        self._signal(signal.SIGTERM)
        try:
            async with asyncio.timeout(STOP_SECONDS):
                await self.wait()
        except TimeoutError:
            self._signal(signal.SIGKILL)
            await self.wait()
        self._transport.close()

    async def _end(self, at_exit: AtExit) -> None:
        await self._pipes.exited.wait()
        await at_exit(self._transport.get_pid())

    def _signal(self, number: int) -> None:
        # Not `send_signal`, which may reap the process before asyncio learns its status.
        if self._transport.get_returncode() is None:
            with suppress(ProcessLookupError):
                os.kill(self._transport.get_pid(), number)


async def start_process(
    starting: Awaitable[asyncio.subprocess.Process],
) -> asyncio.subprocess.Process:
    """For a process that is given a session of its own. A cancel ends that session."""
    return await _start_or_undo(starting, lambda process: _kill_group(process.pid))


async def _start_or_undo(starting: Awaitable[T], undo: Callable[[T], None]) -> T:
    """If cancelled, asyncio would kill only the first process, and then wait for its children."""
    task = asyncio.ensure_future(starting)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(OSError, ValueError):
            undo(await asyncio.shield(task))
        raise


def _abort(transport: asyncio.SubprocessTransport) -> None:
    _kill_group(transport.get_pid())
    transport.close()


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


async def _first_process_ended(info: bytes) -> None:
    """Bubblewrap exits a moment before the sandbox's first process, which is the last to die."""
    if found := re.search(rb'"child-pid": (\d+)', info):
        with suppress(psutil.Error, TimeoutError):
            first = psutil.Process(int(found[1]))
            async with asyncio.timeout(FINAL_OUTPUT_SECONDS):
                while first.status() != psutil.STATUS_ZOMBIE:
                    await asyncio.sleep(0.001)
