"""A program on a pseudo-terminal: what it has shown since the last thing typed."""

import asyncio
import os
import re
import signal
import termios
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import pexpect

from adapters.agents.screen import Output
from imbridge.ports.process import Command

_ROWS_AND_COLUMNS = (50, 500)
_QUIET_SECONDS = 0.15  # a prompt counts only when nothing follows it
_LINE_BUFFER = 1000  # bytes; a terminal in line mode drops what does not fit, 1024 on macOS
_END_OF_ECHO = 40  # characters
_LAYOUT = re.compile(r"[\s<>\ufffd]")  # with the marks and split characters of a scrolled line
_LOCAL_MODES = 3  # index in a terminal's attributes


class Terminal:
    """A pseudo-terminal with a program running on it."""

    def __init__(
        self,
        child: "pexpect.spawn[bytes]",
        reader: asyncio.StreamReader,
        reading: asyncio.ReadTransport,
        keyboard: asyncio.WriteTransport,
    ) -> None:
        self._child = child
        self._reader = reader
        self._reading = reading
        self._keyboard = keyboard
        self._output = Output()
        self._typed = ""
        self._closing: asyncio.Task[int] | None = None

    @classmethod
    async def open(cls, command: Command) -> Self:
        program, *arguments = command.argv
        child: pexpect.spawn[bytes] = pexpect.spawn(
            program,
            arguments,
            cwd=str(command.cwd),
            env=command.env,
            echo=False,
            dimensions=_ROWS_AND_COLUMNS,
        )
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        try:
            reading, _ = await loop.connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader),
                os.fdopen(os.dup(child.child_fd), "rb"),
            )
            keyboard, _ = await loop.connect_write_pipe(
                asyncio.Protocol, os.fdopen(os.dup(child.child_fd), "wb")
            )
        except BaseException:
            _end(child)
            raise
        return cls(child, reader, reading, keyboard)

    @property
    def alive(self) -> bool:
        return not self._closing and self._child.isalive()

    @property
    def screen(self) -> str:
        return _without_echo(self._output.text(), self._typed)

    async def change(self) -> None:
        """Wait for more output. Raises `EOFError` when there will be none."""
        try:
            chunk = await self._reader.read(2**16)
        except OSError as error:  # how Linux reports the end of a terminal
            raise EOFError from error
        if not chunk:
            raise EOFError
        self._output.add(chunk)

    async def settle(self, on_output: Callable[[], None]) -> None:
        with suppress(TimeoutError):
            while True:
                async with asyncio.timeout(_QUIET_SECONDS):
                    await self.change()
                on_output()

    def type_line(self, line: str) -> None:
        keys = line.encode(errors="replace")
        if termios.tcgetattr(self._child.child_fd)[_LOCAL_MODES] & termios.ICANON:
            # Ctrl-D in the middle of a line hands over what has been typed so far.
            starts = range(0, len(keys), _LINE_BUFFER)
            keys = b"\x04".join(keys[start : start + _LINE_BUFFER] for start in starts)
        self._press(keys + b"\r", echo=line)

    def press_control_c(self) -> None:
        self._press(b"\x03", echo="")

    async def close(self) -> int:
        """The exit status, or the negated signal."""
        if not self._closing:
            self._reading.close()
            if not self._keyboard.is_closing():
                self._keyboard.abort()
            self._closing = asyncio.create_task(asyncio.to_thread(_end, self._child))
        return await asyncio.shield(self._closing)

    def _press(self, keys: bytes, echo: str) -> None:
        self._output, self._typed = Output(), echo
        self._keyboard.write(keys)


def _end(child: "pexpect.spawn[bytes]") -> int:
    child.kill(signal.SIGTERM)
    child.wait()
    child.close()
    return -child.signalstatus if child.signalstatus else child.exitstatus or 0


def _without_echo(text: str, typed: str) -> str:
    """A line editor shows what is typed, and a person's words must not pass for a prompt.

    It may wrap a long line, draw it again, or scroll it and show only the end.
    """
    echo = _LAYOUT.sub("", typed)
    if typed.startswith(text):
        return ""
    lines, seen = text.split("\n"), ""
    for number, line in enumerate(lines[:-1], start=1):
        if (piece := _LAYOUT.sub("", line)) not in echo:
            break
        seen += piece
        if echo and seen.endswith(echo[-_END_OF_ECHO:]):
            return "\n".join(lines[number:])
    return text
