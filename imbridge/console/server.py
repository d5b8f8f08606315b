"""Put the console's parts together, and serve them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web

from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals
from imbridge.audit import AuditLog
from imbridge.chat.devices import SignedInDevices
from imbridge.common.values import Member
from imbridge.config.console import ConsoleSettings
from imbridge.config.live import LiveConfig
from imbridge.console.api import TaskApi
from imbridge.console.door import LINK_MINUTES, Door
from imbridge.console.listening import Site, accept, bind_loopback
from imbridge.console.rendering import Renderer
from imbridge.console.rooms import Rooms
from imbridge.console.routes import Routes
from imbridge.console.screens.audit import AuditScreen
from imbridge.console.screens.cards import CardScreens
from imbridge.console.screens.health import HealthScreens
from imbridge.console.screens.schedules import ScheduleScreens
from imbridge.console.screens.spending import SpendingScreen
from imbridge.console.screens.tasks import TaskScreens
from imbridge.console.screens.work import WorkActions
from imbridge.console.streams import Streams
from imbridge.console.visibility import Visibility
from imbridge.console.visit import Action, Screen
from imbridge.delivery.connection import Connection
from imbridge.delivery.outbox import Outbox
from imbridge.ports.phrase import Phrase
from imbridge.ports.runner import Runner
from imbridge.programs.services import ProgramServices
from imbridge.store import Store
from imbridge.store.reserve import Reserve
from imbridge.tasks.admission import Admission
from imbridge.tasks.control import TaskControl
from imbridge.tasks.queue import TaskQueue
from imbridge.text.masking import Masker
from imbridge.util.background import Background
from imbridge.util.clock import Clock

log = logging.getLogger(__name__)

_IDLE_SECONDS = 120  # of a connection
_SHUTDOWN_SECONDS = 1


@dataclass(frozen=True, slots=True)
class BridgeParts:
    """What the console acts through. The chat uses the very same objects."""

    config: LiveConfig
    store: Store
    reserve: Reserve
    audit: AuditLog
    audit_path: Path
    access: Access
    devices: SignedInDevices
    approvals: Approvals
    queue: TaskQueue
    admission: Admission
    control: TaskControl
    runner: Runner
    outboxes: Mapping[str, Outbox]
    connections: Callable[[], Sequence[Connection]]
    programs: ProgramServices
    jobs: Background
    masker: Masker
    clock: Clock


class Console:
    """The web server."""

    def __init__(self, p: BridgeParts, no_sandbox: Callable[[], Phrase | None]) -> None:
        self._door = Door(p.store, p.audit, p.access, p.outboxes, p.jobs, no_sandbox, p.clock)
        self._streams = Streams(p.store.events, p.approvals, p.audit)
        visibility = Visibility(p.config, p.store, p.access, p.approvals)
        screens, actions = _screens_and_actions(p, self._door, visibility)
        renderer = Renderer(p.masker, p.clock)
        self._routes = Routes(
            p.config, p.access, self._door, visibility, self._streams, renderer, screens, actions
        )
        self._api = TaskApi(p.config, p.store.tasks, p.audit, p.programs)
        self._serving = AsyncExitStack()
        self._port = ExitStack()
        self._site: Site | None = None

    async def serve(self, settings: ConsoleSettings) -> None:
        """If the port cannot be had, this raises and changes nothing."""
        if self._site and self._site.settings.port == settings.port:
            self._site.settings = settings  # without letting go of the port
            return
        site, sockets = Site(settings), bind_loopback(settings.port)
        await self.close()
        application = self._routes.application(site)
        application.add_routes(self._api.routes())
        runner = web.AppRunner(
            application,
            access_log=None,
            keepalive_timeout=_IDLE_SECONDS,
            shutdown_timeout=_SHUTDOWN_SECONDS,
        )
        await runner.setup()
        self._serving.push_async_callback(runner.cleanup)
        self._serving.enter_context(self._streams.watching())
        assert runner.server
        for socket in sockets:
            listening = await accept(runner.server, self._port.enter_context(socket))
            self._serving.callback(listening.close)
        self._site = site
        log.info("The console is at %s. `imbridge console` signs a device in.", site.urls[0])

    @property
    def url(self) -> str:
        assert self._site
        return str(self._site.urls[0])

    def link(self, member: Member) -> tuple[str, int]:
        """A one-time link, and its minutes. What follows `#` is never sent to a server or proxy."""
        return f"{self.url}/sign-in#{self._door.offer_code(member)}", LINK_MINUTES

    async def stop_serving(self) -> None:
        """Keeps the port, since open pages go on sending their tokens to it."""
        await self._serving.aclose()

    async def close(self) -> None:
        self._site = None
        with self._port:
            await self.stop_serving()


def _screens_and_actions(
    p: BridgeParts, door: Door, visibility: Visibility
) -> tuple[dict[str, Screen], dict[str, Action]]:
    config, store, access, control = p.config, p.store, p.access, p.control
    rooms = Rooms(config, store, access, p.outboxes)
    cards = CardScreens(p.approvals, p.audit, p.reserve, door, visibility, p.masker)
    tasks = TaskScreens(
        config, store, access, p.queue, control, p.runner, visibility, rooms, cards, p.masker
    )
    work = WorkActions(
        store, p.reserve, access, p.admission, control, p.runner, p.outboxes, visibility, rooms
    )
    schedules = ScheduleScreens(access, control, visibility)
    health = HealthScreens(
        config, store, p.reserve, access, p.devices, p.queue, control, p.runner, door, p.connections
    )
    screens: dict[str, Screen] = {
        "/": cards.waiting,
        "/cards/{code}": cards.file,
        "/tasks": tasks.search,
        "/tasks/{task}": tasks.transcript,
        "/tasks/{task}/changes": tasks.changes,
        "/new": work.new_task,
        "/schedules": schedules.upcoming,
        "/spending": SpendingScreen(store, access, p.clock).show,
        "/audit": AuditScreen(p.audit_path, access, visibility).show,
        "/health": health.show,
        "/more": health.more,
    }
    actions: dict[str, Action] = {
        "/vote": cards.vote,
        "/new": work.start,
        "/tasks/{task}/reply": work.reply,
        "/tasks/{task}/stop": work.stop,
        "/tasks/{task}/undo": work.undo,
        "/tasks/{task}/push": work.push,
        "/tasks/{task}/pr": work.pull_request,
        "/schedules/{id}/cancel": schedules.cancel,
        "/pause": health.pause,
        "/resume": health.resume,
        "/devices/{id}/revoke": health.revoke,
    }
    return screens, actions
