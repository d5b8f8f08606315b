"""The runner for this machine. It decides how long each task's agent stays alive."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from imbridge.background import Background
from imbridge.config.live import LiveConfig
from imbridge.config.model import Project
from imbridge.paths import Home
from imbridge.plugins import create_agent
from imbridge.ports.agent import PastSession, Traits
from imbridge.runner.spares import Spares
from imbridge.runner.workplace import LocalWorkplace

_MOST_IDLE = 8  # an agent takes hundreds of megabytes


@dataclass(slots=True)
class _Open:
    workplace: LocalWorkplace
    users: int = 0


class LocalRunner:
    """Implements `Runner`."""

    def __init__(self, config: LiveConfig, home: Home) -> None:
        self._config = config
        self._home = home
        self._open: dict[str, _Open] = {}
        self._idle: dict[str, asyncio.TimerHandle] = {}  # longest idle first
        self._closing: dict[str, asyncio.Task[object]] = {}
        self._background = Background()
        self._spares = Spares(config, home)

    def start(self) -> None:
        self._background.start(self._spares.run())

    def traits(self, agent: str) -> Traits:
        return create_agent(agent, self._config.now.agents[agent]).traits

    def claim_spare(self, project: str, agent: str, model: str | None) -> str | None:
        usual = agent == self._config.now.projects[project].agent and model is None
        if spare := usual and self._spares.claim(project):
            self._open[spare.task] = _Open(spare.workplace)
            self._rest(spare.task)
            return spare.task
        return None

    @asynccontextmanager
    async def use(self, task: str, project: str) -> AsyncIterator[LocalWorkplace]:
        config = self._config.now
        if task in self._idle and self._open[task].workplace.config is not config:
            self._retire(task)
        await self._closed(task)
        if task not in self._open:
            workplace = LocalWorkplace(task, config.projects[project], config, self._home)
            self._open[task] = _Open(workplace)
        entry = self._open[task]
        entry.users += 1
        if timer := self._idle.pop(task, None):
            timer.cancel()
        try:
            yield entry.workplace
        finally:
            entry.users -= 1
            if not entry.users:
                self._rest(task)

    async def release(self, task: str) -> None:
        if task in self._idle:
            self._retire(task)
        await self._closed(task)

    async def tidy(self, task: str, project: str, folder: str, *, forget: bool) -> bool:
        if task in self._open or task in self._closing:
            return False
        configured = self._config.now.projects.get(project)
        if not configured or str(configured.path) != folder:
            configured = Project(path=Path(folder))
        tidying = asyncio.create_task(self._tidy(task, configured, forget=forget))
        self._while_closing(task, tidying)
        return await tidying

    def past_sessions(self, project: str, agent: str) -> Sequence[PastSession]:
        config = self._config.now
        adapter = create_agent(agent, config.agents[agent])
        return adapter.past_sessions(config.projects[project].path, os.environ)

    def reconfigured(self) -> None:
        """Agents that are at work finish their turns as they were started."""
        for task in list(self._idle):
            self._retire(task)
        self._spares.reconfigured()

    async def close(self) -> None:
        for task in list(self._idle):
            self._retire(task)
        await asyncio.gather(*self._closing.values(), return_exceptions=True)
        await self._background.close()
        await self._spares.close()

    def _rest(self, task: str) -> None:
        seconds = self._config.now.limits.idle_seconds
        self._idle[task] = asyncio.get_running_loop().call_later(seconds, self._retire, task)
        if len(self._idle) > _MOST_IDLE:
            self._retire(next(iter(self._idle)))

    def _retire(self, task: str) -> None:
        self._idle.pop(task).cancel()
        workplace = self._open.pop(task).workplace
        self._while_closing(task, self._background.start(workplace.close()))

    def _while_closing(self, task: str, closing: asyncio.Task[object]) -> None:
        self._closing[task] = closing
        closing.add_done_callback(lambda _: self._closing.pop(task))

    async def _closed(self, task: str) -> None:
        while closing := self._closing.get(task):
            await asyncio.wait([closing])

    async def _tidy(self, task: str, project: Project, *, forget: bool) -> bool:
        workplace = LocalWorkplace(task, project, self._config.now, self._home)
        try:
            removed = await workplace.remove_copy()
        finally:
            await workplace.close()
        if removed and forget:
            await asyncio.to_thread(shutil.rmtree, self._home.tasks / task)
        return removed
