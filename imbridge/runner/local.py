"""The runner for this machine. It decides how long each task's agent stays alive."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from imbridge.common.paths import Home
from imbridge.config.live import LiveConfig
from imbridge.config.model import Project
from imbridge.plugins import create_agent
from imbridge.ports.agent import PastSession, Traits
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.runner import MachineStatus, Skill
from imbridge.ports.work import LeftRunning
from imbridge.runner.loading import delete_task_folder, open_runtime
from imbridge.runner.logins import Logins
from imbridge.runner.warm_pool import Spare, WarmPool
from imbridge.util.background import Background

if TYPE_CHECKING:
    from imbridge.runner.runtime import LocalRuntime

_MOST_IDLE = 8  # an agent takes hundreds of megabytes
_IDLE = phrase("the task was idle")
_CROWDED = phrase("too many tasks are idle")
_RECONFIGURED = phrase("the configuration changed")

OnEnded = Callable[[str, Sequence[LeftRunning], Phrase], None]  # the task, what, and why


@dataclass(slots=True)
class _Open:
    runtime: "LocalRuntime"
    users: int = 0


class LocalRunner:
    """Implements `Runner`."""

    def __init__(self, config: LiveConfig, home: Home, on_ended: OnEnded) -> None:
        self._on_ended = on_ended
        self._config = config
        self._home = home
        self._open: dict[str, _Open] = {}
        self._idle: dict[str, asyncio.TimerHandle] = {}  # longest idle first
        self._closing: dict[str, asyncio.Task[object]] = {}
        self._background = Background()
        self._logins = Logins()
        self._pool = WarmPool(config, home, self._logins)

    def start(self) -> None:
        self._background.start(self._pool.run())

    def traits(self, agent: str) -> Traits:
        return create_agent(agent, self._config.now.agents[agent]).traits

    def claim_spare(self, project: str, agent: str, model: str | None) -> str | None:
        usual = agent == self._config.now.projects[project].agent and model is None
        if spare := usual and self._pool.claim(project):
            self._keep(spare)
            return spare.task
        return None

    def spares(self) -> dict[str, str]:
        """Their projects, by the ids that a bridge on another machine may give its next tasks."""
        return self._pool.ready()

    async def claim(self, task: str, project: str) -> None:
        """If the task has the id of a spare, that becomes the task."""
        if spare := await self._pool.take(task, project):
            self._keep(spare)

    def with_agent(self) -> tuple[str, ...]:
        return tuple(filter(self.has_agent, self._open))

    def machine_of(self, task: str) -> str:
        return ""

    def machines(self) -> Sequence[MachineStatus]:
        return ()

    @asynccontextmanager
    async def use(self, task: str, project: str) -> AsyncIterator["LocalRuntime"]:
        self._pool.note_work()
        config = self._config.now
        if task in self._idle and self._open[task].runtime.config is not config:
            self._close_idle(task, _RECONFIGURED)
        await self._closed(task)
        if task not in self._open:
            runtime = open_runtime(task, config.projects[project], config, self._home, self._logins)
            self._open[task] = _Open(runtime)
        entry = self._open[task]
        entry.users += 1
        entry.runtime.on_ended = partial(self._on_ended, task)
        if timer := self._idle.pop(task, None):
            timer.cancel()
        try:
            yield entry.runtime
        finally:
            entry.users -= 1
            if not entry.users:
                self._start_idle_timer(task)

    async def release(self, task: str) -> None:
        if task in self._idle:
            self._close_idle(task, phrase("the owner took the task over"))
        await self._closed(task)

    async def left_running(self, task: str | None = None) -> dict[str, list[LeftRunning]]:
        chosen = [(name, each) for name, each in self._open.items() if task in (None, name)]
        found = {name: await each.runtime.left_running() for name, each in chosen}
        return {name: left for name, left in found.items() if left}

    async def end_left_running(self, task: str) -> list[LeftRunning]:
        left = (await self.left_running(task)).get(task, [])
        if not left or task not in self._idle:
            return []
        self._close_idle(task, None)
        await self._closed(task)
        return left

    def has_agent(self, task: str) -> bool:
        return task in self._open and self._open[task].runtime.has_agent

    async def tidy(self, task: str, project: str, folder: str, *, forget: bool) -> bool:
        if task in self._open or task in self._closing:
            return False
        configured = self._config.now.projects.get(project)
        if not configured or str(configured.path) != folder:
            configured = Project(path=Path(folder))
        cleanup = asyncio.create_task(self._clean_up(task, configured, forget=forget))
        self._while_closing(task, cleanup)
        return await cleanup

    def past_sessions(self, project: str, agent: str) -> Sequence[PastSession]:
        config = self._config.now
        adapter = create_agent(agent, config.agents[agent])
        return adapter.past_sessions(config.projects[project].path, os.environ)

    async def skills(self, project: str, agent: str) -> Sequence[Skill]:
        from imbridge.runner.skills.catalog import Catalog

        return (
            await Catalog.of(self._config.now.projects[project], self._config.now, agent)
        ).listing

    def reconfigured(self) -> None:
        """Agents that are at work finish their turns as they were started."""
        for task in list(self._idle):
            self._close_idle(task, _RECONFIGURED)
        self._pool.reconfigured()

    async def end_agents(self, why: Phrase) -> None:
        """Those of all tasks that are not in use."""
        for task in list(self._idle):
            self._close_idle(task, why)
        await asyncio.gather(*self._closing.values(), return_exceptions=True)

    async def close(self) -> None:
        await self.end_agents(phrase("the bridge is shutting down"))
        await self._background.close()
        await self._pool.close()

    def _keep(self, spare: Spare) -> None:
        self._open[spare.task] = _Open(spare.runtime)
        self._start_idle_timer(spare.task)

    def _start_idle_timer(self, task: str) -> None:
        seconds = self._config.now.limits.idle_seconds
        loop = asyncio.get_running_loop()
        self._idle[task] = loop.call_later(seconds, self._close_idle, task, _IDLE)
        if len(self._idle) > _MOST_IDLE:
            self._close_idle(next(iter(self._idle)), _CROWDED)

    def _close_idle(self, task: str, why: Phrase | None) -> None:
        self._idle.pop(task).cancel()
        runtime = self._open.pop(task).runtime
        self._while_closing(task, self._background.start(self._close(task, runtime, why)))

    async def _close(self, task: str, runtime: "LocalRuntime", why: Phrase | None) -> None:
        try:
            left = await runtime.left_running()
        finally:
            await runtime.aclose()
        if left and why:
            self._on_ended(task, left, why)

    def _while_closing(self, task: str, closing: asyncio.Task[object]) -> None:
        self._closing[task] = closing
        closing.add_done_callback(lambda _: self._closing.pop(task))

    async def _closed(self, task: str) -> None:
        while closing := self._closing.get(task):
            await asyncio.wait([closing])

    async def _clean_up(self, task: str, project: Project, *, forget: bool) -> bool:
        runtime = open_runtime(task, project, self._config.now, self._home)
        try:
            removed = not await runtime.remove_copy()
        finally:
            await runtime.aclose()
        if removed and forget:
            await delete_task_folder(self._home.tasks / task)
        return removed
