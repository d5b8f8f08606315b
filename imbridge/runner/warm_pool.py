"""Agents that are started before they are asked for, so that a new task need not wait for one."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from imbridge.common import codes
from imbridge.common.paths import Home
from imbridge.config.live import LiveConfig
from imbridge.ports.phrase import Problem
from imbridge.runner.loading import delete_task_folder, import_runtime, open_runtime
from imbridge.runner.logins import Logins
from imbridge.util.background import wait_at_most
from imbridge.util.clock import monotonic

if TYPE_CHECKING:
    from imbridge.runner.runtime import LocalRuntime

log = logging.getLogger(__name__)

MARK = "spare"  # a file in the task's folder, for as long as nobody has used it
_REST_SECONDS = 1  # starting an agent is heavy, so it waits until the last request is under way
_CHECK_SECONDS = 60
_COPY_SECONDS = 86400  # an older copy is made afresh, since `setup` may depend on the day


@dataclass(slots=True)
class Spare:
    """A task that is prepared and not yet claimed."""

    task: str
    project: str
    runtime: "LocalRuntime"
    agent: str | None  # None while the bridge is idle
    made_at: float = field(default_factory=time.time)
    started_at: float = field(default_factory=time.time)  # of its agent


class WarmPool:
    """Keeps spare tasks ready for each project."""

    def __init__(self, config: LiveConfig, home: Home, logins: Logins | None = None) -> None:
        self._config = config
        self._home = home
        self._logins = logins
        self._spares: list[Spare] = []
        self._wanted = asyncio.Event()
        self._changing = asyncio.Lock()
        self._worked_at = monotonic()

    def note_work(self) -> None:
        """Spare agents that were released after a long idle time come back."""
        if self._is_idle:
            self._wanted.set()
        self._worked_at = monotonic()

    def claim(self, project: str) -> Spare | None:
        self._wanted.set()
        for spare in self._spares:
            if spare.project == project and self._is_fresh(spare):
                return self._claimed(spare)
        return None

    def ready(self) -> dict[str, str]:
        """Their projects, by their ids."""
        return {spare.task: spare.project for spare in self._spares if self._is_fresh(spare)}

    async def take(self, task: str, project: str) -> Spare | None:
        """Afterwards the pool has no folder of that name, not even one that it is deleting."""
        if not (self._home.tasks / task / MARK).exists():
            return None
        self._wanted.set()
        async with self._changing:
            spare = next((spare for spare in self._spares if spare.task == task), None)
            if spare and spare.project == project and spare.runtime.config is self._config.now:
                return self._claimed(spare)
            await (self._drop(spare) if spare else delete_task_folder(self._home.tasks / task))
        return None

    def reconfigured(self) -> None:
        self._wanted.set()

    async def run(self) -> None:
        async with self._changing:
            for mark in list(self._home.tasks.glob(f"*/{MARK}")):  # left by a crash
                await delete_task_folder(mark.parent)
        while True:
            await asyncio.sleep(_REST_SECONDS)
            await import_runtime(self._config.now.projects.values())
            self._wanted.clear()
            async with self._changing:
                while stale := next(filter(self._needs_renewing, self._spares), None):
                    await self._renew(stale)
            self._replenish()
            await wait_at_most(self._wanted, _CHECK_SECONDS)

    async def close(self) -> None:
        while self._spares:
            await self._drop(self._spares[0])

    def _claimed(self, spare: Spare) -> Spare:
        (self._home.tasks / spare.task / MARK).unlink(missing_ok=True)
        self._spares.remove(spare)
        spare.runtime.behind = True
        return spare

    def _is_fresh(self, spare: Spare) -> bool:
        """An agent reads the project's instructions and the owner's settings when it starts."""
        config = self._config.now
        young = time.time() - spare.started_at < config.limits.idle_seconds
        return young and spare.runtime.config is config

    @property
    def _is_idle(self) -> bool:
        return monotonic() - self._worked_at > self._config.now.limits.spare_idle_seconds

    def _agent_for(self, project: str) -> str | None:
        """An idle bridge keeps only the copy, which takes no memory."""
        return None if self._is_idle else self._config.now.projects[project].agent

    def _needs_renewing(self, spare: Spare) -> bool:
        wrong_agent = spare.agent != self._agent_for(spare.project)
        return not self._is_fresh(spare) or (wrong_agent and not spare.runtime.is_warming)

    def _replenish(self) -> None:
        config = self._config.now
        for name, project in config.projects.items():
            if project.runners:
                continue
            ready = sum(spare.project == name for spare in self._spares)
            for _ in range(config.limits.spare_agents - ready):
                task = next(t for t in iter(codes.task_id, None) if self._is_unused(t))
                try:
                    runtime = open_runtime(task, project, config, self._home, self._logins)
                    (self._home.tasks / task / MARK).touch()
                except (Problem, OSError) as error:
                    log.warning("No agent could be started ahead for %s: %s", name, error)
                    break
                runtime.warm(agent := self._agent_for(name))
                self._spares.append(Spare(task, name, runtime, agent))

    def _is_unused(self, task: str) -> bool:
        return not (self._home.tasks / task).exists()

    async def _renew(self, spare: Spare) -> None:
        """The copy stays, so that an idle bridge does not check out and set up again and again."""
        config = self._config.now
        if spare.runtime.config is not config or time.time() - spare.made_at > _COPY_SECONDS:
            await self._drop(spare)
            return
        if not spare.runtime.is_warming:
            await spare.runtime.end_sessions()
            spare.agent = self._agent_for(spare.project)
            spare.runtime.warm(spare.agent)
        spare.started_at = time.time()

    async def _drop(self, spare: Spare) -> None:
        self._spares.remove(spare)
        await spare.runtime.aclose()
        await delete_task_folder(self._home.tasks / spare.task)
