"""What a runner does for its bridge during one session."""

import asyncio
import re
from collections.abc import AsyncGenerator, Sequence
from functools import partial
from weakref import WeakValueDictionary

from imbridge.common.codes import TASK_ID
from imbridge.config.forges import repository_at
from imbridge.config.live import LiveConfig
from imbridge.config.model import Project
from imbridge.fleet.link.peer import ROOT, Peer
from imbridge.fleet.link.protocol import (
    FORGE_METHODS,
    RUNNER_METHODS,
    TASK_METHODS,
    WORKPLACE_METHODS,
    BridgeService,
    Offer,
    Opened,
    SpareTask,
    forge_target,
)
from imbridge.fleet.worker.offer import agents_of
from imbridge.fleet.worker.task import ServedTask
from imbridge.plugins import forge_plugin
from imbridge.ports.forge import Forge, ForgeAddress
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import Skill
from imbridge.ports.work import LeftRunning
from imbridge.runner.local import LocalRunner
from imbridge.text.masking import OwnSecrets


class ServedRunner:
    """Implements `RunnerService`. The bridge reaches only what this machine's file names."""

    def __init__(
        self, peer: Peer, config: LiveConfig, runner: LocalRunner, secrets: OwnSecrets
    ) -> None:
        self._peer = peer
        self._config = config
        self._runner = runner
        self._secrets = secrets
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._forges: dict[str, Forge] = {}
        self._reported: object = None
        peer.export(ROOT, self, RUNNER_METHODS)

    async def offer(self, offer: Offer) -> None:
        """A token is used only for the repositories that its project's remotes name."""
        earlier, self._forges = self._forges, {}
        for target in earlier:
            self._peer.withdraw(target)
        for project in offer.projects:
            forge = self._project(project.name).forge
            for _, address in project.remotes:
                if forge and forge.kind and (repository := repository_at(forge, address)):
                    where = ForgeAddress(forge.api_url, repository, forge.token.get_secret_value())
                    target = forge_target(project.name, repository)
                    self._forges[target] = forge_plugin(forge.kind).create(where)
                    self._peer.export(target, self._forges[target], FORGE_METHODS)
        for client in earlier.values():
            await client.close()
        await self._peer.call(ROOT, BridgeService.offer, offer)

    def report(self) -> None:
        projects = self._config.now.projects
        spares = tuple(
            SpareTask(task, project, projects[project].agent)
            for task, project in self._runner.spares().items()
        )
        if (state := (spares, self._runner.with_agent())) != self._reported:
            self._reported = state
            self._peer.notify(ROOT, BridgeService.report, *state)

    async def close(self) -> None:
        while self._forges:
            await self._forges.popitem()[1].close()

    async def use(
        self, target: str, task: str, project: str, folder: str
    ) -> AsyncGenerator[Opened, None]:
        self._require(task, project, folder)
        await self._runner.claim(task, project)
        peer, one_turn = self._peer, self._turns.setdefault(task, asyncio.Lock())
        try:
            async with self._runner.use(task, project) as runtime, peer.lending(target):
                settings = partial(self._project, project)
                served = ServedTask(peer, target, runtime, settings, one_turn, self._secrets)
                peer.export(target, served, TASK_METHODS)
                peer.export(target, runtime, WORKPLACE_METHODS)
                try:
                    yield Opened(runtime.folder, runtime.isolated, runtime.no_sandbox)
                    await asyncio.Future()
                finally:
                    if peer.has_ended:  # now, since another task's clean-up may take long
                        await runtime.end_sessions()
        finally:
            self._reported = None  # the bridge has assumed that the task has an agent now

    async def release(self, task: str) -> None:
        await self._runner.release(task)

    async def tidy(self, task: str, project: str, folder: str, forget: bool) -> bool:
        self._require(task, project, folder)
        path = str(self._project(project).path)
        return await self._runner.tidy(task, project, path, forget=forget)

    async def left_running(self, task: str | None) -> Sequence[tuple[str, LeftRunning]]:
        by_task = await self._runner.left_running(task)
        return [(holder, process) for holder, left in by_task.items() for process in left]

    async def end_left_running(self, task: str) -> Sequence[LeftRunning]:
        return await self._runner.end_left_running(task)

    async def skills(self, project: str, agent: str) -> Sequence[Skill]:
        offered = agent in agents_of(self._project(project))
        return await self._runner.skills(project, agent) if offered else ()

    def _project(self, name: str) -> Project:
        if project := self._config.now.projects.get(name):
            return project
        raise Problem(phrase("This machine no longer offers `{project}`.", project=name))

    def _require(self, task: str, project: str, folder: str) -> None:
        if not re.fullmatch(TASK_ID, task):  # it becomes the name of a folder
            raise Problem(phrase("There is no task `{task}`.", task=task))
        if self._secrets.mask(str(self._project(project).path)) != folder:  # as it was offered
            raise Problem(
                phrase(
                    "The project or agent of task `{task}` is no longer configured. "
                    "Say `new` to start another task.",
                    task=task,
                )
            )
