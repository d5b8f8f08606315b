"""The bridge's runners: it starts their server, and keeps an account open for each."""

import asyncio
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from imbridge.audit import AuditLog
from imbridge.common.paths import Home
from imbridge.config.fleet import FleetSettings
from imbridge.config.live import LiveConfig
from imbridge.config.runner import unused_on_bridge
from imbridge.fleet.hub.account import Account, Hub
from imbridge.fleet.hub.credentials import (
    ServerCertificate,
    bridge_keys,
    fleet_folder,
    frozen,
    server_certificate,
)
from imbridge.fleet.hub.forges import FleetForges
from imbridge.fleet.hub.machine import Listeners, Machine
from imbridge.fleet.hub.placement import Placements
from imbridge.fleet.hub.runner import FleetRunner
from imbridge.fleet.hub.server import NatsServer
from imbridge.fleet.hub.server_config import server_config
from imbridge.fleet.link.broker import Broker
from imbridge.fleet.link.handshake import Join, Joined
from imbridge.fleet.link.keys import is_login
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.runner import Runner
from imbridge.ports.work import LeftRunning
from imbridge.runner.local import OnEnded
from imbridge.store import Store, StoreError
from imbridge.store.runners import StoredRunner
from imbridge.tasks.queue import TaskQueue
from imbridge.text.masking import OwnSecrets
from imbridge.turn.active import Stop
from imbridge.util.background import Background, cancel

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 30  # to take expired invitations out of the server
_DRAIN_CHECK_SECONDS = 0.1
_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Fleet:
    """`runner`, `placements` and `forges` are what the rest of the bridge works with."""

    def __init__(
        self,
        settings: FleetSettings,
        config: LiveConfig,
        home: Home,
        store: Store,
        audit: AuditLog,
        queue: TaskQueue,
        local: Runner,
        on_ended: OnEnded,
    ) -> None:
        self._settings = settings
        self._config = config
        self._home = home
        self._store = store
        self._audit = audit
        self._queue = queue
        self._on_ended = on_ended
        self._machines: dict[str, Machine] = {}
        self._accounts: dict[str, asyncio.Task[None]] = {}
        self._server = NatsServer(settings, fleet_folder(home))
        self._certificate: ServerCertificate | None = None
        self._listeners = Listeners(lambda _: queue.dispatch(), self._lost, self._ended, self._idle)
        masker = OwnSecrets(config.now.secrets)
        self._hub = Hub(
            bridge_keys(home), masker, settings.lease_seconds, self._broker, self._admit, self._seen
        )
        self._refreshing = asyncio.Lock()
        self._background = Background()
        self.placements = Placements(config, store, self._machines, queue.running)
        self.runner = FleetRunner(config, local, self._machines, self.placements)
        self.forges = FleetForges(self._machines, self.placements)

    async def start(self) -> None:
        if certificate := await asyncio.to_thread(server_certificate, self._settings, self._home):
            self._certificate = await asyncio.to_thread(frozen, certificate, self._home)
        await self._server.start(await self._server_config(self._store.runners.all()))
        await self.refresh()
        self.reconfigured()
        self._background.start(self._refresh_regularly())
        log.info("Runners can connect at %s", self._settings.public_url)

    async def refresh(self) -> None:
        """Act on what the owner's commands have stored."""
        async with self._refreshing:
            stored = {runner.name: runner for runner in self._store.runners.all()}
            gone = [
                self._cut_off(machine)
                for name, machine in list(self._machines.items())
                if name not in stored or stored[name].account != machine.stored.account
            ]
            for name, runner in stored.items():
                self._machines.setdefault(name, Machine(runner, self._listeners)).stored = runner
            self._enforce_labels()
            await cancel(*filter(None, gone))
            await self._server.configure(await self._server_config([*stored.values()]))
            for name in self._machines.keys() - self._accounts.keys():
                account = Account(self._machines[name], self._hub)
                self._accounts[name] = self._background.start(account.run())

    def reconfigured(self) -> None:
        self._hub.masker.add(self._config.now.secrets)
        for name, project in self._config.now.projects.items():
            for unused in unused_on_bridge(name, project):
                log.warning("%s", unused)
        self._enforce_labels()

    async def close(self) -> None:
        for machine in self._machines.values():
            if machine.session:
                machine.session.end(phrase("The bridge is shutting down, so this was interrupted."))
        await self._background.close()
        await self._server.close()

    def _enforce_labels(self) -> None:
        """Stop the turns on runners that may no longer have their project."""
        for task in list(self._queue.running):
            if reason := self.placements.objection(task):
                self._queue.stop(task, Stop(reason))
        self._queue.dispatch()

    async def _refresh_regularly(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await self._try_refresh()

    async def _try_refresh(self) -> None:
        try:
            await self.refresh()
        except (Problem, OSError) as problem:
            log.error("The runners could not be brought up to date: %s", problem)

    async def _server_config(self, runners: Sequence[StoredRunner]) -> str:
        arguments = self._settings, self._certificate, self._hub.keys, runners
        return await asyncio.to_thread(server_config, *arguments)

    async def _broker(self) -> Broker:
        await self._server.ready.wait()
        settings, port = self._settings, self._server.port
        if settings.uses_websocket:
            return Broker(f"nats://127.0.0.1:{port}")
        host = _OWN_ADDRESS.get(settings.host, settings.host)
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if self._certificate:
            return Broker(f"tls://{address}", self._certificate.der)
        return Broker(f"nats://{address}")

    def _cut_off(self, machine: Machine) -> asyncio.Task[None] | None:
        name = machine.name
        del self._machines[name]
        if machine.session:
            machine.session.end(phrase("The owner removed machine `{name}`.", name=name))
        return self._accounts.pop(name, None)

    def _admit(self, machine: Machine, join: Join) -> Joined:
        """The token is spent on disk first, since the server takes a moment to learn of it."""
        runners = self._store.runners
        try:
            with self._store.transaction(synced=True):
                stored = runners.get(machine.name)
                if not (stored and stored.invited_until and stored.key == machine.stored.key):
                    return Joined("the token has expired, or has been used")
                # A key that is malformed or in use would make the server refuse its whole file.
                known = {self._hub.keys.login().public}
                for each in runners.all():
                    known |= {each.login, self._hub.keys.login(each.account).public}
                is_key = re.fullmatch(r"[0-9a-f]{64}", join.key)
                if not (is_key and is_login(join.login)) or join.login in known:
                    return Joined("its keys are not valid")
                joined = replace(stored, login=join.login, key=join.key, invited_until=None)
                runners.save(joined)
        except StoreError as error:
            return Joined(str(error))
        machine.stored = joined
        self._audit.try_append("admin", action="runner joined", machine=machine.name)
        self._background.start(self._try_refresh())
        return Joined()

    def _seen(self, machine: Machine, version: str) -> None:
        if version != machine.stored.version:
            machine.stored = replace(machine.stored, version=version)
            with suppress(StoreError), self._store.transaction():
                stored = self._store.runners.get(machine.name)
                if stored and stored.account == machine.stored.account:
                    self._store.runners.save(replace(stored, version=version))

    def _turns_on(self, name: str) -> list[str]:
        return [task for task in self._queue.running if self.placements.runner_of(task) == name]

    def _lost(self, name: str, reason: Phrase) -> None:
        for task in self._turns_on(name):
            self._queue.stop(task, Stop(reason, resumable=name in self._machines))

    def _ended(self, name: str, task: str, left: Sequence[LeftRunning], why: Phrase) -> None:
        if self.placements.runner_of(task) == name:
            self._on_ended(task, left, why)

    async def _idle(self, name: str) -> None:
        while self._turns_on(name):
            await asyncio.sleep(_DRAIN_CHECK_SECONDS)
