"""The tests' Telegram and model, noting when things happen. Times are `time.time()`."""

import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from tests.fakes.anthropic_mock import make_app
from tests.fakes.chat import Posted
from tests.fakes.telegram import FakeTelegram


@dataclass(frozen=True)
class Shown:
    """A message as it was posted, or as an edit left it."""

    at: float
    text: str
    buttons: tuple[str, ...]
    message: Posted


class TimedTelegram(FakeTelegram):
    def __init__(self) -> None:
        super().__init__()
        self.first_poll = 0.0
        self.shown: list[Shown] = []

    async def called(self, method: str) -> None:
        if method == "getUpdates" and not self.first_poll:
            self.first_poll = time.time()
        await super().called(method)

    async def shows(self, pattern: str) -> Shown:
        return await self.until(lambda: self._first(lambda shown: re.search(pattern, shown.text)))

    async def shows_buttons(self, label: str) -> Shown:
        return await self.until(lambda: self._first(lambda shown: label in shown.buttons))

    def _first(self, wanted) -> Shown | None:
        return next(filter(wanted, self.shown), None)

    def _show(self, message: Posted, fields: dict) -> None:
        at = time.time()
        super()._show(message, fields)
        message.first_buttons = message.buttons  # a peer's progress message turns into its card
        self.shown.append(Shown(at, message.text, tuple(message.buttons), message))

    def _other(self, method: str, fields: dict) -> object:
        match method:  # what only untether calls
            case "setMyCommands" | "deleteMessage":
                return True
            case "getChat":
                return {"id": int(fields["chat_id"]), "type": "supergroup"}
        return super()._other(method, fields)


@dataclass(frozen=True)
class Exchange:
    asked: float
    answered: float  # when the last token was written
    body: bytes


class TimedModel:
    def __init__(self) -> None:
        self.url = ""
        self._exchanges: list[Exchange] = []

    def first_with(self, prompt: str) -> Exchange:
        return next(
            exchange
            for exchange in self._exchanges
            if prompt in json.dumps(json.loads(exchange.body)["messages"])
        )

    @asynccontextmanager
    async def serving(self) -> AsyncIterator["TimedModel"]:
        @web.middleware
        async def note(request: web.Request, handler) -> web.StreamResponse:
            asked = time.time()
            response = await handler(request)
            if request.path == "/v1/messages":
                self._exchanges.append(Exchange(asked, time.time(), await request.read()))
            return response

        app = make_app()
        app.middlewares.append(note)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield self
        finally:
            await runner.cleanup()
