"""The console's HTTP: what every request must pass, and how screens and actions are served."""

import asyncio
import hashlib
import logging
from collections.abc import Mapping
from functools import cache, partial
from http import HTTPStatus
from importlib.resources import files

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from imbridge.access.rights import Access
from imbridge.audit import AuditError
from imbridge.config.live import LiveConfig
from imbridge.console.door import Door
from imbridge.console.forms import read_form
from imbridge.console.listening import Site
from imbridge.console.rendering import Renderer
from imbridge.console.streams import Streams
from imbridge.console.visibility import Visibility
from imbridge.console.visit import Action, Page, Refusal, Screen, Visit
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.settings import Language
from imbridge.store.devices import Device
from imbridge.util.throttle import Throttle

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_ASSETS = {
    "app.css": "text/css",
    "app.js": "text/javascript",
    "icon.svg": "image/svg+xml",
    "vendor/idiomorph.min.js": "text/javascript",
}
_SIGN_IN_BYTES = 1000
_FORM_BYTES = 10**6  # and with files, `attachment_megabytes` more
_ACTIONS_PER_MINUTE = 60  # for each device


class Routes:
    """Makes the web application. Only the empty page, its assets and signing in need no token."""

    def __init__(
        self,
        config: LiveConfig,
        access: Access,
        door: Door,
        visibility: Visibility,
        streams: Streams,
        renderer: Renderer,
        screens: Mapping[str, Screen],
        actions: Mapping[str, Action],
    ) -> None:
        self._config = config
        self._access = access
        self._door = door
        self._visibility = visibility
        self._streams = streams
        self._renderer = renderer
        self._screens = screens
        self._actions = actions
        self._recent_actions = Throttle(60)

    def application(self, site: Site) -> web.Application:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            return await self._guard(site, request, handler)

        app = web.Application(middlewares=[guard], client_max_size=_SIGN_IN_BYTES)
        app.on_response_prepare.append(_add_headers)
        for name in _ASSETS:
            app.router.add_get(f"/static/{name}", partial(_asset, name))
        for path in ("/sign-in", *self._screens):
            app.router.add_get(path, self._shell)
        for path, screen in self._screens.items():
            app.router.add_get(f"/ui{path}", partial(self._show, screen))
        for path, action in self._actions.items():
            app.router.add_post(f"/ui{path}", partial(self._act, action))
        app.router.add_post("/ui/sign-in", partial(self._sign_in, site))
        app.router.add_get("/ui/stream", self._stream, allow_head=False)
        return app

    async def _guard(
        self, site: Site, request: web.Request, handler: Handler
    ) -> web.StreamResponse:
        host, origin = request.headers.get(hdrs.HOST, ""), request.headers.get(hdrs.ORIGIN)
        must_name_origin = request.method == "POST" and request.path.startswith("/ui/")
        foreign = must_name_origin if origin is None else not site.has_origin(origin)
        if foreign or not site.has_host(host):
            advice = "To use another address, set `public_url` under [console] to it."
            raise web.HTTPForbidden(text=f"The console does not answer to this address. {advice}\n")
        try:
            return await handler(request)
        except (Problem, AuditError, OSError) as error:
            status, reason = _explained(error)
            text = self._renderer.text(reason, _language(request, "en"))
            return web.json_response({"error": text}, status=status)

    async def _shell(self, request: web.Request) -> web.Response:
        html = await asyncio.to_thread(self._renderer.render, "shell", "en", {})
        return _compressed(html, "text/html")

    async def _sign_in(self, site: Site, request: web.Request) -> web.Response:
        form, _ = await read_form(request, _SIGN_IN_BYTES)
        user_agent = request.headers.get(hdrs.USER_AGENT, "")
        token = self._door.sign_in(form.get("code", ""), user_agent, site.settings.address)
        return web.json_response({"token": token})

    async def _show(self, screen: Screen, request: web.Request) -> web.Response:
        visit, status = self._visit(request, request.query), HTTPStatus.OK
        try:
            page = await screen(visit)
        except (Problem, AuditError) as error:
            status, reason = _explained(error)
            page = Page("error", phrase("This cannot be shown"), {"reason": reason})
        frame = {
            "title": page.title,
            "section": request.path.split("/")[2],
            "me": visit.device,
            "is_approver": self._access.is_approver(visit.member),
            "waiting": len(self._visibility.cards(visit.member)),
        }
        render, values = self._renderer.render, {**frame, **page.values}
        html = await asyncio.to_thread(render, page.template, visit.language, values)
        version = f'"{hashlib.sha256(html).hexdigest()[:16]}"'
        if request.headers.get(hdrs.IF_NONE_MATCH) == version:
            return web.Response(status=HTTPStatus.NOT_MODIFIED)
        response = _compressed(html, "text/html", status)
        response.headers[hdrs.ETAG] = version
        return response

    async def _act(self, action: Action, request: web.Request) -> web.Response:
        if not self._recent_actions.allows(self._device(request).id, _ACTIONS_PER_MINUTE):
            reason = phrase(
                "That is more than {count} commands in a minute.", count=_ACTIONS_PER_MINUTE
            )
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, reason)
        has_files = request.content_type == "multipart/form-data"
        megabytes = self._config.now.limits.attachment_megabytes * has_files
        form, uploads = await read_form(request, _FORM_BYTES + int(megabytes * 10**6))
        visit = self._visit(request, form)  # again, since rights may have changed meanwhile
        done = await action(Visit(visit.device, visit.language, visit.values, uploads))
        notice = self._renderer.text(done.notice, visit.language)
        return web.json_response({"notice": notice, "goTo": done.go_to})

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        device, task = self._device(request), request.query.get("task", "")
        if task:
            self._visibility.task(device.member, task)
        return await self._streams.serve(request, device, task, partial(self._device, request))

    def _device(self, request: web.Request) -> Device:
        return self._door.identify(request.headers.get(hdrs.AUTHORIZATION, ""))

    def _visit(self, request: web.Request, values: Mapping[str, str]) -> Visit:
        device = self._device(request)
        language = _language(request, self._config.now.chats[device.member.chat].language)
        given = {**values, **request.match_info}
        return Visit(device, language, {name: _storable(text) for name, text in given.items()})


def _language(request: web.Request, of_chat: Language) -> Language:
    """The person's choice; else Chinese if their browser or their chat is."""
    chosen = request.headers.get("X-Language") or request.headers.get(hdrs.ACCEPT_LANGUAGE, "")
    if chosen.lower().startswith("zh"):
        return "zh"
    return "en" if "X-Language" in request.headers else of_chat


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _explained(error: Exception) -> tuple[HTTPStatus, Phrase]:
    if isinstance(error, Problem):
        return error.status if isinstance(error, Refusal) else HTTPStatus.CONFLICT, error.reason
    log.error("The console could not serve a request: %s", error)
    cause = error.strerror if isinstance(error, OSError) else error
    reason = phrase("The bridge's machine failed: {error}", error=cause)
    return HTTPStatus.SERVICE_UNAVAILABLE, reason


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


async def _asset(name: str, _: web.Request) -> web.Response:
    return _compressed(await asyncio.to_thread(_content_of, name), _ASSETS[name])


@cache
def _content_of(name: str) -> bytes:
    return files(__package__).joinpath("static", name).read_bytes()


def _compressed(body: bytes, content_type: str, status: int = HTTPStatus.OK) -> web.Response:
    response = web.Response(
        body=body,
        status=status,
        content_type=content_type,
        charset="utf-8",
        zlib_executor_size=2**16,
    )
    response.enable_compression()
    return response
