"""Agents that are started before they are asked for, so that a new task need not wait for one."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field

from imbridge import codes
from imbridge.background import Background, cancel
from imbridge.config.live import LiveConfig
from imbridge.paths import Home
from imbridge.ports.phrase import Problem
from imbridge.runner.workplace import LocalWorkplace
from imbridge.runner.workspace import discard_spare

log = logging.getLogger(__name__)

_MARK = "spare"  # a file in the task's folder, for as long as nobody has used it
_REST_SECONDS = 1  # starting an agent is heavy, so it waits until the last request is under way
_CHECK_SECONDS = 60


@dataclass(slots=True)
class Spare:
    task: str
    project: str
    workplace: LocalWorkplace
    warming: asyncio.Task[None]
    made_at: float = field(default_factory=time.time)


class Spares:
    def __init__(self, config: LiveConfig, home: Home) -> None:
        self._config = config
        self._home = home
        self._spares: list[Spare] = []
        self._wanted = asyncio.Event()
        self._warming = Background()

    def claim(self, project: str) -> Spare | None:
        self._wanted.set()
        for spare in self._spares:
            if spare.project == project and self._is_fresh(spare):
                (self._home.tasks / spare.task / _MARK).unlink(missing_ok=True)
                self._spares.remove(spare)
                spare.workplace.behind = True
                return spare
        return None

    def reconfigured(self) -> None:
        self._wanted.set()

    async def run(self) -> None:
        for mark in list(self._home.tasks.glob(f"*/{_MARK}")):  # left by a crash
            await discard_spare(mark.parent)
        while True:
            await asyncio.sleep(_REST_SECONDS)
            self._wanted.clear()
            while stale := next((s for s in self._spares if not self._is_fresh(s)), None):
                await self._drop(stale)
            self._replenish()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _CHECK_SECONDS)

    async def close(self) -> None:
        await self._warming.close()
        while self._spares:
            await self._drop(self._spares[0])

    def _is_fresh(self, spare: Spare) -> bool:
        """An agent reads the project's instructions and the owner's settings when it starts."""
        config = self._config.now
        young = time.time() - spare.made_at < config.limits.idle_seconds
        return young and spare.workplace.config is config

    def _replenish(self) -> None:
        config = self._config.now
        for name, project in config.projects.items():
            ready = sum(spare.project == name for spare in self._spares)
            for _ in range(config.limits.spare_agents - ready):
                task = next(t for t in iter(codes.task_id, None) if self._is_unused(t))
                try:
                    workplace = LocalWorkplace(task, project, config, self._home)
                    (self._home.tasks / task / _MARK).touch()
                except (Problem, OSError) as error:
                    log.warning("No agent could be started ahead for %s: %s", name, error)
                    break
                warming = self._warming.start(_warm(workplace, name, project.agent))
                self._spares.append(Spare(task, name, workplace, warming))

    def _is_unused(self, task: str) -> bool:
        return not (self._home.tasks / task).exists()

    async def _drop(self, spare: Spare) -> None:
        self._spares.remove(spare)
        await cancel(spare.warming)
        await spare.workplace.close()
        await discard_spare(self._home.tasks / spare.task)


async def _warm(workplace: LocalWorkplace, project: str, agent: str) -> None:
    try:
        await workplace.session(agent, None, None)
    except (Problem, OSError) as error:
        # The task that claims this will try again, and tell the chat.
        log.warning("Project %s cannot start %s: %s", project, agent, error)
