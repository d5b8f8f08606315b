"""The stream-json wire: records from Claude Code, and control requests in both directions."""

import asyncio
import json
import logging
import uuid
from collections.abc import Callable, Coroutine
from typing import Any

from adapters.agents.claude.settings import NAME
from adapters.agents.lines import json_lines
from adapters.agents.programs import crashed
from imbridge.ports.agent import Notice
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Process

Json = dict[str, Any]

_log = logging.getLogger(__name__)


class Channel:
    """`receive` gets each record, and last of all the `Problem` with which the channel ended.

    It may raise a `Problem` itself, which ends the channel and the process.
    """

    def __init__(
        self,
        process: Process,
        receive: Callable[[Json | Notice | Problem], None],
        answer: Callable[[Json], Coroutine[None, None, Json]],
    ) -> None:
        self._process = process
        self._receive = receive
        self._answer = answer
        self._awaited: dict[str, asyncio.Future[Json]] = {}
        self._answering: dict[str, asyncio.Task[Json]] = {}
        self.ended: Problem | None = None
        self._reader = asyncio.create_task(self._read())

    def send(self, record: Json) -> None:
        """A failed write needs no handling: the reader sees the process end."""
        if not self.ended and not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(record).encode() + b"\n")

    def tell(self, subtype: str, **fields: object) -> str:
        """Send a control request without waiting for its response, and return its id."""
        request_id = uuid.uuid4().hex
        request = {"subtype": subtype, **fields}
        self.send({"type": "control_request", "request_id": request_id, "request": request})
        return request_id

    async def request(self, subtype: str, **fields: object) -> Json:
        request_id = self.tell(subtype, **fields)
        response = self._awaited[request_id] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([response, self._reader], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._awaited[request_id]
        if not response.done():
            raise self.ended or _closed()
        if response.result().get("subtype") != "success":
            raise Problem(
                phrase(
                    "Claude Code refused the request {request}: {error}",
                    request=subtype,
                    error=response.result().get("error"),
                )
            )
        return response.result().get("response") or {}

    def withdraw(self) -> None:
        """Stop answering whatever Claude Code has asked. It takes that as a refusal."""
        for task in self._answering.values():
            _cancel(task)

    async def close(self) -> None:
        self._end(_closed())
        await self._process.stop()
        self._reader.cancel()
        await asyncio.wait([self._reader, *self._answering.values()])

    async def _read(self) -> None:
        try:
            async for record in json_lines(self._process.stdout):
                self._route(record)
            self._end(await crashed(NAME, self._process))
        except Problem as problem:
            self._end(problem)
        except Exception:
            _log.exception("Could not follow Claude Code's output")
            self._end(Problem(phrase("Claude Code sent something that the bridge cannot read.")))
        await self._process.stop()

    def _end(self, problem: Problem) -> None:
        if not self.ended:
            self.ended = problem
            self.withdraw()
            self._receive(problem)

    def _route(self, record: Json | Notice) -> None:
        match record:
            case _ if self.ended:
                pass
            case {"type": "control_response", "response": {"request_id": str(key)} as response}:
                if awaited := self._awaited.get(key):
                    awaited.set_result(response)
            case {"type": "control_request", "request_id": str(key), "request": dict(request)}:
                if key in self._answering:  # or nothing could withdraw the earlier one
                    _cancel(self._answering[key])
                task = self._answering[key] = asyncio.create_task(self._answer(request))
                # A callback, since a task that is cancelled before it starts runs no `finally`.
                task.add_done_callback(lambda done: self._respond(key, request, done))
            case {"type": "control_cancel_request", "request_id": str(key)}:
                if key in self._answering:
                    _cancel(self._answering[key])
            case _:
                self._receive(record)

    def _respond(self, request_id: str, request: Json, answer: asyncio.Task[Json]) -> None:
        if self._answering.get(request_id) is answer:
            del self._answering[request_id]
        response: Json = {"subtype": "error", "error": "The bridge did not allow this."}
        try:
            response = {"subtype": "success", "response": answer.result()}
        except asyncio.CancelledError:
            pass
        except Exception:
            _log.exception("Could not answer Claude Code's %s request", request.get("subtype"))
        self.send({"type": "control_response", "response": {**response, "request_id": request_id}})


def _cancel(task: asyncio.Task[Json]) -> None:
    if not task.cancelling():  # a second cancellation would cut the host's clean-up short
        task.cancel()


def _closed() -> Problem:
    return Problem(phrase("Claude Code was stopped."))
