"""The bridge's end of `imbridge-chat`: one socket for each task, one token for each turn."""

import asyncio
import json
import logging
import os
import secrets
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from imbridge.common.paths import private_socket
from imbridge.ports.phrase import Problem
from imbridge.ports.teammate import Act
from imbridge.runner.agent_tools import client
from imbridge.runner.agent_tools.commands import USAGE, BadRequest, asks_for_help, check_text, parse
from imbridge.runner.scripts import PYTHON

log = logging.getLogger(__name__)

_MOST_ACTS = 16
_MOST_CONNECTIONS = 64
_PATIENCE = 30  # seconds for a client to send its request, or to take the reply
_SCREEN_COMMANDS = ("screenshot", "screen", "real-screen")


@dataclass(frozen=True, slots=True)
class Caller:
    """The `imbridge-chat` command that waits for a reply."""

    cwd: str
    _writer: asyncio.StreamWriter

    def start(self, argv: Sequence[str]) -> None:
        """Have it start a program, which then shares its sandbox and outlives it."""
        self._writer.write(json.dumps({"start": argv}).encode() + b"\n")


class AgentToolServer:
    """`folder` is the task's alone, and read-only in the sandbox."""

    def __init__(
        self,
        folder: Path,
        act: Callable[[Act], Awaitable[str]],
        use_screen: Callable[[Sequence[str], Caller], Awaitable[str]] | None = None,
        screen_usage: str = "",
    ) -> None:
        self._use_screen = use_screen
        self._usage = f"{USAGE}\n{screen_usage}".strip()
        self.bin = folder / "bin"
        self._socket = folder / client.SOCKET
        self._token_file = folder / client.TOKEN
        self._act = act
        self._token: bytes | None = None
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.Task[None]] = set()
        self._acts: set[asyncio.Future[str]] = set()

    async def open(self) -> None:
        self.bin.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.bin.mkdir(exist_ok=True)
        _write(self.bin / "imbridge-chat", _script(), 0o700)
        self._remove_files()  # which a crash leaves behind
        self._server = await asyncio.start_unix_server(
            self._connected, sock=private_socket(self._socket), limit=client.REQUEST_LIMIT
        )

    async def close(self) -> None:
        """Repeating this is harmless."""
        self._token = None
        if self._server:
            self._server.close()
            self._server = None
            self._remove_files()
        await _cancel(self._connections)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """`imbridge-chat` works within this. Leaving it cancels the acts that are under way."""
        token = secrets.token_hex(32).encode()
        _write(self._token_file, token, 0o600)
        self._token = token
        try:
            yield
        finally:
            self._token = None
            with suppress(OSError):  # it is worthless now
                self._token_file.unlink()
            await _cancel(self._acts)

    def _remove_files(self) -> None:
        self._socket.unlink(missing_ok=True)
        self._token_file.unlink(missing_ok=True)

    def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= _MOST_CONNECTIONS:
            writer.close()
            return
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.transport.abort())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            ok, text = True, await self._answer(reader, writer)
        except (BadRequest, Problem) as refusal:
            ok, text = False, str(refusal)
        except Exception:
            log.exception("imbridge-chat failed")
            ok, text = False, "That failed in the bridge. Its log says why."
        writer.write(json.dumps({"ok": ok, "text": text}).encode() + b"\n")
        writer.close()
        with suppress(OSError):
            async with asyncio.timeout(_PATIENCE):
                await writer.wait_closed()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str:
        token, cwd, words = await _request(reader)
        if not self._token or not secrets.compare_digest(token, self._token):
            raise BadRequest(client.NO_TURN)
        if asks_for_help(words):
            return self._usage
        if len(self._acts) >= _MOST_ACTS:
            raise BadRequest(f"{_MOST_ACTS} commands are already under way. Wait for one to end.")
        if self._use_screen and words and words[0] in _SCREEN_COMMANDS:
            check_text([*words, cwd])
            acting = asyncio.ensure_future(self._use_screen(words, Caller(cwd, writer)))
        else:
            acting = asyncio.ensure_future(self._act(parse(words, cwd)))
        self._acts.add(acting)
        acting.add_done_callback(self._acts.discard)
        # A question whose asker was killed must not stay open in the chat.
        hung_up = asyncio.ensure_future(reader.read(1))
        both = (acting, hung_up)
        try:
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await _cancel(both)
        if acting.cancelled():
            raise BadRequest(client.NO_TURN)
        return acting.result()


async def _request(reader: asyncio.StreamReader) -> tuple[bytes, str, list[str]]:
    with suppress(ValueError, RecursionError, OSError):
        async with asyncio.timeout(_PATIENCE):
            line = await reader.readline()
        match json.loads(line):
            case {"token": str(token), "cwd": str(cwd), "words": list(words)}:
                if all(isinstance(word, str) for word in words):
                    return token.encode(), cwd, words
    raise BadRequest("The request is malformed or too large.")


async def _cancel(futures: Iterable[asyncio.Future[Any]]) -> None:
    pending = list(futures)
    for future in pending:
        future.cancel()
    await asyncio.gather(*pending, return_exceptions=True)


@cache
def _script() -> bytes:
    # Both a shell script and Python: a `#!` line cannot hold a long path, or one with spaces.
    python = shlex.quote(PYTHON)
    launcher = f'#!/bin/sh\n""":"\nexec {python} -I -S "$0" "$@"\n"""\n'
    return os.fsencode(launcher) + Path(client.__file__).read_bytes()


def _write(path: Path, content: bytes, mode: int) -> None:
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
