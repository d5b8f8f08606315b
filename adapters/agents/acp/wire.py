"""The protocol package's connection, on a process's pipes and with failures in plain words."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from acp.connection import Connection, MethodHandler
from pydantic import BaseModel, ValidationError

from adapters.agents.acp.preset import Json
from adapters.agents.checks import not_understood
from adapters.agents.lines import json_lines
from adapters.agents.programs import crashed
from imbridge.ports.agent import Notice
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Process

M = TypeVar("M", bound=BaseModel)


class _Pipes:
    """In place of the package's own transport, which buffers a line of any length."""

    def __init__(self, process: Process, report: Callable[[Notice], None]) -> None:
        self._process = process
        self._lines = json_lines(process.stdout)
        self._report = report
        self.open = True

    async def send(self, message: Json) -> None:
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        async for message in self._lines:
            if not isinstance(message, Notice):
                return message
            self._report(message)
        self.open = False
        return None

    async def close(self) -> None:
        self.open = False


class Wire:
    """The ACP connection to one process."""

    def __init__(
        self, agent: str, process: Process, handle: MethodHandler, report: Callable[[Notice], None]
    ) -> None:
        self._agent = agent
        self._process = process
        self._pipes = _Pipes(process, report)
        self._connection = Connection(handle, self._pipes)
        self._closed = False

    @property
    def alive(self) -> bool:
        return self._pipes.open

    async def request(self, method: str, params: BaseModel, reply: type[M]) -> M:
        """Raises `RequestError` if the agent answers with an error, and otherwise `Problem`."""
        payload = params.model_dump(mode="json", by_alias=True, exclude_none=True)
        try:
            return reply.model_validate(await self._connection.send_request(method, payload) or {})
        except ConnectionError:
            if self._closed:
                raise Problem(phrase("{agent} was closed.", agent=self._agent)) from None
            raise await crashed(self._agent, self._process) from None
        except ValidationError as error:
            raise not_understood(self._agent, f"{method}: {error.errors()[0]['msg']}") from error

    async def cancel(self, session_id: str) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": session_id})

    async def close(self) -> None:
        self._closed = True
        try:
            await self._connection.close()
        finally:
            await self._process.stop()
