"""Put the parts together, start them in order, and stop them in the reverse."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from functools import partial

from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals
from imbridge.audit import AuditError, AuditLog
from imbridge.bridge.connections import Connections
from imbridge.bridge.disk import full_disk, wait_for_room, watch_disk
from imbridge.common.errors import failure, misconfigured
from imbridge.common.paths import Home
from imbridge.config.live import LiveConfig
from imbridge.config.model import Config
from imbridge.delivery.outbox import Outbox
from imbridge.gate.gate import Gate
from imbridge.gate.grants import Grants
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.launcher import require_sandbox, sandbox_problem
from imbridge.runner.local import LocalRunner
from imbridge.store import Damaged, Store, StoreError
from imbridge.store.reserve import Reserve
from imbridge.tasks.active import Stop
from imbridge.tasks.cleanup import keep_tidy
from imbridge.tasks.control import enforce_rights
from imbridge.tasks.queue import TaskQueue
from imbridge.tasks.schedules import run_schedules
from imbridge.tasks.servers import tell_ended
from imbridge.tasks.services import Services
from imbridge.text.masking import Masker
from imbridge.turn.turn import run_turn
from imbridge.util.background import Background
from imbridge.util.locks import exclusive

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 3  # for turns to end by themselves, and again for their results to be sent


class Bridge:
    def __init__(
        self,
        config: Config,
        home: Home,
        store: Store,
        reserve: Reserve,
        audit: AuditLog,
        masker: Masker,
    ) -> None:
        live = LiveConfig(config)
        outboxes: dict[str, Outbox] = {}
        access = Access(live, store.people)
        grants = Grants(access, store.grants)
        approvals = Approvals(live, access, audit, outboxes)
        gate = Gate(live, access, audit, grants, store.made_files)
        queue = TaskQueue(live, store, reserve, approvals, outboxes)
        self._runner = LocalRunner(live, home, lambda *ended: tell_ended(self.services, *ended))
        self.services = Services(
            live,
            store,
            audit,
            access,
            outboxes,
            gate,
            approvals,
            grants,
            queue,
            self._runner,
            reserve,
        )
        self.chats = Connections(self.services, outboxes, masker, home.outbox)
        self.started_at = time.time()
        self._masker = masker
        self._background = Background()
        self._reloading = asyncio.Lock()

    async def start(self) -> None:
        services, config = self.services, self.services.config.now
        await self.chats.apply(config, self.chats.prepare(config))
        services.queue.start(partial(run_turn, services))
        if services.reserve.disk_is_full:
            self._background.start(self._start_runner_later())
        else:
            self._runner.start()
        self._background.start(watch_disk(services))
        self._background.start(run_schedules(services))
        self._background.start(keep_tidy(services))

    async def _start_runner_later(self) -> None:
        """Its spare copies would take the room that people need to free the disk."""
        await wait_for_room(self.services.reserve)
        self._runner.start()

    async def reload(self, load: Callable[[], Config]) -> None:
        """If the new configuration is bad, this raises `Problem` and the last good one stays."""
        services = self.services
        async with self._reloading:
            try:
                config = await asyncio.to_thread(load)
                self._masker.add(config.secrets)
                check_sandboxes(config)
                await self.chats.check_credentials(config)
                fresh = self.chats.prepare(config)
                if config != services.config.now:
                    services.config.now = config
                    self._runner.reconfigured()
            finally:
                enforce_rights(services)  # paired people may have been removed, whatever else
            await self.chats.apply(config, fresh)
            services.queue.dispatch()
        services.note("admin", action="reload")
        log.info("The configuration was reloaded")

    async def stop(self) -> None:
        services = self.services
        await self._reloading.acquire()  # for good: a reload would connect again
        await self.chats.stop_listening()
        await self._background.close()
        stop = Stop(phrase("The bridge is shutting down, so this was interrupted."), resumable=True)
        await services.queue.drain(_DRAIN_SECONDS, stop)
        await services.jobs.close()
        await asyncio.gather(
            self._runner.close(), *(o.flush(_DRAIN_SECONDS) for o in services.outboxes.values())
        )
        await self.chats.close()


@asynccontextmanager
async def running_bridge(config: Config, home: Home, masker: Masker) -> AsyncIterator[Bridge]:
    check_sandboxes(config)
    home.create()
    taken = Problem(
        phrase(
            "{reason}",
            reason=f"Another imbridge is running with its state in {home.state}. "
            "`imbridge status` shows it.",
        )
    )
    async with AsyncExitStack() as stack:
        stack.enter_context(exclusive(home.state / "bridge.lock", taken))
        reserve = Reserve(home.state)
        reserve.make_room(starting=True)
        await asyncio.to_thread(reserve.refill)
        with _explaining_failure(home, reserve):
            store = stack.enter_context(closing(Store(home)))
            audit = stack.enter_context(closing(AuditLog(home.audit_log, masker.mask)))
            store.check()
            bridge = Bridge(config, home, store, reserve, audit, masker)
            stack.push_async_callback(bridge.stop)
            await bridge.start()
        yield bridge


@contextmanager
def _explaining_failure(home: Home, reserve: Reserve) -> Iterator[None]:
    try:
        yield
    except Damaged as damage:
        raise damage.advice(home.database) from damage
    except (StoreError, AuditError) as error:
        cause = f"{full_disk(reserve)} Free some space. " if reserve.disk_is_full else ""
        raise failure(f"{cause}{error}") from error


def check_sandboxes(config: Config) -> None:
    for name, project in config.projects.items():
        try:
            require_sandbox(project)
        except Problem as problem:
            raise misconfigured(f"Project {name}: {problem}") from None
        if reason := sandbox_problem(project):
            log.warning(
                "NO SANDBOX for project %s: approved code can reach all that this account can. %s",
                *(name, reason),
            )
        if project.level == "contained":
            _prepare_containment(name, config)


def _prepare_containment(name: str, config: Config) -> None:
    from imbridge.runner.contained import cgroups
    from imbridge.runner.weaknesses import handed_in_logins, weaknesses

    cgroups.delegated()  # while the bridge is still alone in its group
    project = config.projects[name]
    for agent in dict.fromkeys((project.agent, *project.agents)):
        for weaker in weaknesses(agent, config.agents[agent]):
            log.warning("Level contained is WEAKER for project %s with %s. %s", name, agent, weaker)
    for weaker in handed_in_logins(project):
        log.warning("Level contained is WEAKER for project %s. %s", name, weaker)
