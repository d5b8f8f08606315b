"""The whole running runner."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.config.live import LiveConfig
from imbridge.config.model import Config
from imbridge.config.runner import unused_on_runner
from imbridge.fleet.link.peer import ROOT, Disconnected
from imbridge.fleet.link.protocol import BridgeService
from imbridge.fleet.link.session import Session
from imbridge.fleet.worker.membership import Membership
from imbridge.fleet.worker.offer import make_offer
from imbridge.fleet.worker.service import ServedRunner
from imbridge.fleet.worker.uplink import Uplink
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.work import LeftRunning
from imbridge.runner.local import LocalRunner
from imbridge.runner.sandbox.startup import check_sandboxes
from imbridge.text.masking import OwnSecrets
from imbridge.util.background import cancel, wait_at_most
from imbridge.util.locks import exclusive

log = logging.getLogger(__name__)

_REPORT_SECONDS = 1
_MOST_UNTOLD = 100

_Ended = tuple[str, tuple[LeftRunning, ...], Phrase]  # a task, its processes, and why


class Worker:
    """Serves this machine's projects to the bridge that it has joined."""

    def __init__(self, home: Home, membership: Membership, config: Config) -> None:
        self._home = home
        self._membership = membership
        self._config = LiveConfig(config)
        self._secrets = OwnSecrets((*config.secrets, membership.seed))
        self._runner = LocalRunner(self._config, home, self._processes_ended)
        self._uplink = Uplink(membership, self._secrets, self._serve)
        self._session: Session | None = None
        self._untold: deque[_Ended] = deque(maxlen=_MOST_UNTOLD)
        self._has_news = asyncio.Event()
        self._accepted: Config | None = None  # by the bridge
        self._is_draining = False
        self._stopped: asyncio.Future[None] = asyncio.Future()

    async def run(self, on_ready: Callable[[], object] = lambda: None) -> None:
        """Until `stop` or `drain`. Raises `Misconfigured` if the bridge will not have it."""
        _check(self._config.now)
        taken = failure(f"Another imbridge is running with its state in {self._home.state}.")
        with exclusive(self._home.state / "bridge.lock", taken):
            self._runner.start()
            linked = asyncio.create_task(self._uplink.run())
            try:
                on_ready()
                await asyncio.wait([linked, self._stopped], return_when=asyncio.FIRST_COMPLETED)
                await (linked if linked.done() else self._uplink.leave())
                self._stopped.result()
            finally:
                await cancel(linked)
                await self._runner.close()

    def stop(self) -> None:
        """Its turns are reported as interrupted."""
        if not self._stopped.done():
            self._stopped.set_result(None)

    async def drain(self) -> None:
        """Take no new turn, and stop once those under way have ended."""
        self._is_draining = True
        if session := self._session:
            log.info("Draining. Another signal stops the turns that are under way.")
            with suppress(Problem):
                await session.peer.call(ROOT, BridgeService.drain)
        self.stop()

    async def reload(self, load: Callable[[], Config]) -> None:
        """If the new configuration is bad, this raises `Problem` and the last good one stays."""
        config = await asyncio.to_thread(load)
        self._secrets.add(config.secrets)
        _check(config)
        self._adopt(config)
        self._has_news.set()

    def _adopt(self, config: Config) -> None:
        if config != self._config.now:
            self._config.now = config
            self._runner.reconfigured()

    async def _serve(self, session: Session, running: Awaitable[None]) -> None:
        served = ServedRunner(session.peer, self._config, self._runner, self._secrets)
        self._session = session
        informing = asyncio.create_task(self._inform(session, served))
        ending = asyncio.create_task(self._end_idle_agents(session))
        try:
            await running
        finally:
            self._session = None
            await cancel(informing)
            await ending
            await self._end_idle_agents(session)  # those of the tasks that were in use
            await served.close()
            if not self._stopped.done():
                log.warning("The session with the bridge is over, so its agents were ended")

    async def _end_idle_agents(self, session: Session) -> None:
        await session.wait_over()
        await self._runner.end_agents(phrase("its machine lost the connection to the bridge"))

    async def _inform(self, session: Session, served: ServedRunner) -> None:
        if self._stopped.done() or self._is_draining:
            return
        try:
            await self._offer(served)
            log.info("Connected to %s as %s", self._membership.url, self._membership.name)
            while True:
                served.report()
                while self._untold:
                    session.peer.notify(ROOT, BridgeService.ended, *self._untold.popleft())
                if await wait_at_most(self._has_news, _REPORT_SECONDS):
                    await self._offer(served)
                    log.info("The configuration was offered to the bridge")
        except Disconnected:
            return
        except Exception as error:
            if not self._stopped.done():
                self._stopped.set_exception(error)

    async def _offer(self, served: ServedRunner) -> None:
        config = None
        while config is not self._config.now:
            self._has_news.clear()
            config = self._config.now
            offer = await asyncio.to_thread(make_offer, config)
        try:
            await served.offer(offer)
        except Disconnected:
            raise
        except Problem as refusal:
            if self._accepted in (None, config):
                raise
            log.error("Keeping the last good configuration. %s", refusal)
            self._adopt(self._accepted or config)
            await self._offer(served)
        else:
            self._accepted = config

    def _processes_ended(self, task: str, left: Sequence[LeftRunning], why: Phrase) -> None:
        self._untold.append((task, tuple(left), why))


def _check(config: Config) -> None:
    check_sandboxes(config)
    for name, project in config.projects.items():
        for unused in unused_on_runner(name, project):
            log.warning("%s", unused)
