"""`/api/tasks`, for programs on other machines. A token starts tasks, and can decide nothing."""

import asyncio
import secrets
from dataclasses import asdict, dataclass
from http import HTTPStatus

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError

from imbridge.audit import AuditLog
from imbridge.common.errors import failure
from imbridge.common.values import Member
from imbridge.config.console import TokenSettings
from imbridge.config.live import LiveConfig
from imbridge.console.visit import Refusal
from imbridge.ports.phrase import Problem
from imbridge.programs.services import ProgramServices, read_json
from imbridge.programs.starting import NewTask
from imbridge.store.tasks import Tasks
from imbridge.tasks.admission import Overloaded
from imbridge.util.throttle import Throttle

_LARGEST_BODY = 4 * 10**6
_READ_SECONDS = 60
_CALLS_PER_MINUTE = 120  # for each token
_FAILURES_PER_MINUTE = 10  # by everyone together


@dataclass(frozen=True, slots=True)
class _Body:
    text: str
    base: str | None = None
    quotes: tuple[str, ...] = ()


class TaskApi:
    """The project and the room are the token's, so a request cannot choose them."""

    def __init__(
        self, config: LiveConfig, tasks: Tasks, audit: AuditLog, programs: ProgramServices
    ) -> None:
        self._config = config
        self._tasks = tasks
        self._audit = audit
        self._programs = programs
        self._recent = Throttle(60)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/api/tasks", self._start), web.get("/api/tasks/{task}", self._show)]

    async def _start(self, request: web.Request) -> web.Response:
        name, token = self._identify(request)
        body, key = await _read(request), request.headers.get("Idempotency-Key")
        address = await self._programs.rooms.address(token.room)
        member = Member(address.chat, name, program="token")
        new = NewTask(body.text, token.project, key, body.base, body.quotes)
        try:
            task = await self._programs.starter.start(member, address, new)
        except Overloaded as refusal:
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, refusal.reason) from None
        location = {hdrs.LOCATION: f"/api/tasks/{task}"}
        return web.json_response({"task": task}, status=HTTPStatus.ACCEPTED, headers=location)

    async def _show(self, request: web.Request) -> web.Response:
        name, token = self._identify(request)
        task = self._tasks.get(request.match_info["task"])
        own = Member("", name, program="token").id, token.project
        if not task or task.parent or (task.creator, task.project) != own:
            raise _refusal(HTTPStatus.NOT_FOUND, "This token has started no such task.")
        result = self._programs.follower.result(task.id)
        running = {"task": task.id, "state": "running"}
        return web.json_response(running if result is None else asdict(result))

    def _identify(self, request: web.Request) -> tuple[str, TokenSettings]:
        scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        console, sent = self._config.now.console, given.strip().encode(errors="replace")
        for name, token in console.tokens.items() if console and scheme == "Bearer" else ():
            if secrets.compare_digest(sent, token.token.get_secret_value().encode()):
                if self._recent.allows(f"token {name}", _CALLS_PER_MINUTE):
                    return name, token
                reason = f"A token can make {_CALLS_PER_MINUTE} requests a minute."
                raise _refusal(HTTPStatus.TOO_MANY_REQUESTS, reason)
        if not self._recent.allows("failures", _FAILURES_PER_MINUTE):
            raise _refusal(HTTPStatus.TOO_MANY_REQUESTS, "There have been too many wrong tokens.")
        self._audit.try_append("refused", what="token", reason="no such token")
        raise _refusal(HTTPStatus.UNAUTHORIZED, "Send a token, as `Authorization: Bearer TOKEN`.")


async def _read(request: web.Request) -> _Body:
    try:
        async with asyncio.timeout(_READ_SECONDS):
            content = await request.clone(client_max_size=_LARGEST_BODY).read()
        return read_json(_Body, content)
    except web.HTTPRequestEntityTooLarge:
        raise _refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "A request can have 4 MB.") from None
    except (TimeoutError, ConnectionError, HttpProcessingError):
        raise _refusal(HTTPStatus.BAD_REQUEST, "The request did not arrive whole.") from None
    except Problem as problem:
        raise Refusal(HTTPStatus.BAD_REQUEST, problem.reason) from None


def _refusal(status: HTTPStatus, reason: str) -> Refusal:
    return Refusal(status, failure(reason).reason)
