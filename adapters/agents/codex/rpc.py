"""The app server's dialect of JSON-RPC: one message a line, with requests in both directions."""

import asyncio
import itertools
import json
from contextlib import suppress
from typing import Any, Protocol

from adapters.agents.checks import MALFORMED, not_understood
from adapters.agents.lines import json_lines
from adapters.agents.programs import crashed
from imbridge.ports.agent import Notice
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Process

Json = dict[str, Any]


class RpcError(Problem):
    """An error in reply to a request."""

    def __init__(self, message: str) -> None:
        super().__init__(phrase("{agent} reported an error: {error}", agent="Codex", error=message))
        self.message = message


class RpcHandler(Protocol):
    """Handles the notifications and requests that the app server sends."""

    def notified(self, method: str, params: Json) -> None:
        """Raising `Problem` ends the process."""

    async def asked(self, method: str, params: Json) -> Json | None:
        """None refuses the request."""

    def report(self, news: Notice | Problem) -> None:
        """A `Problem` means that the process has gone."""


class Rpc:
    """The JSON-RPC connection to one app server."""

    def __init__(self, process: Process, listener: RpcHandler) -> None:
        self._process = process
        self._listener = listener
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Json]] = {}
        self._answering: dict[object, asyncio.Task[None]] = {}
        self._failure: Problem | None = None
        self._reader = asyncio.create_task(self._run())

    @property
    def alive(self) -> bool:
        return self._failure is None

    async def request(self, method: str, /, **params: object) -> Json:
        if self._failure:
            raise self._failure
        number = next(self._ids)
        reply = self._replies[number] = asyncio.Future[Json]()
        self._send({"id": number, "method": method, "params": params})
        try:
            return await reply
        finally:
            del self._replies[number]

    def notify(self, method: str) -> None:
        self._send({"method": method})

    def withdraw_all(self) -> None:
        """Stop answering the requests that are waiting; none of them is ever accepted."""
        for task in self._answering.values():
            task.cancel()

    async def close(self) -> None:
        self._failure = self._failure or Problem(phrase("{agent} was closed.", agent="Codex"))
        self.withdraw_all()
        await self._process.stop()
        await asyncio.wait([self._reader])

    def _send(self, message: Json) -> None:
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _run(self) -> None:
        try:
            await self._read()
            failure = await crashed("Codex", self._process)
        except* Problem as problems:
            failure = next(p for p in problems.exceptions if isinstance(p, Problem))
        except* MALFORMED as errors:
            failure = not_understood("Codex", repr(errors.exceptions[0]))
        self._failure = self._failure or failure
        await self._process.stop()
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(self._failure)
        self._listener.report(self._failure)

    async def _read(self) -> None:
        async with asyncio.TaskGroup() as answers:
            async for message in json_lines(self._process.stdout):
                if isinstance(message, Notice):
                    self._listener.report(message)
                elif "method" not in message:
                    self._settle(message)
                elif "id" in message:
                    if earlier := self._answering.get(message["id"]):  # or nothing could end it
                        earlier.cancel()
                    self._answering[message["id"]] = answers.create_task(self._answer(message))
                elif message["method"] == "serverRequest/resolved":
                    with suppress(KeyError):
                        self._answering.pop(message["params"]["requestId"]).cancel()
                else:
                    self._listener.notified(message["method"], message.get("params") or {})
            self.withdraw_all()

    def _settle(self, message: Json) -> None:
        reply = self._replies.get(message.get("id", 0))
        if reply is None or reply.done():
            return
        if "error" in message:
            reply.set_exception(RpcError(message["error"]["message"]))
        else:
            reply.set_result(message["result"])

    async def _answer(self, request: Json) -> None:
        result = await self._listener.asked(request["method"], request.get("params") or {})
        if result is None:
            self._send({"id": request["id"], "error": {"code": -32601, "message": "Not allowed"}})
        else:
            self._send({"id": request["id"], "result": result})
