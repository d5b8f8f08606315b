"""A forge that the bridge reaches through a runner, which keeps the token."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from imbridge.config.model import ForgeSettings
from imbridge.fleet.hub.machine import Machine
from imbridge.fleet.hub.placement import Placements
from imbridge.fleet.link.peer import Disconnected
from imbridge.fleet.link.protocol import forge_target
from imbridge.ports.forge import (
    Comment,
    FailedCheck,
    Forge,
    ForgeError,
    NoAnswer,
    PullRequest,
    Repository,
)
from imbridge.ports.phrase import Problem

P = ParamSpec("P")
T = TypeVar("T")

_ANSWER_SECONDS = 120


class FleetForges:
    """Implements `RemoteForges`."""

    def __init__(self, machines: Mapping[str, Machine], placements: Placements) -> None:
        self._machines = machines
        self._placements = placements

    def machine_of(self, task: str) -> str:
        return self._placements.runner_of(task)

    def is_online(self, machine: str) -> bool:
        return machine in self._machines and self._machines[machine].is_connected

    def remotes(self, task: str, project: str) -> Mapping[str, str]:
        terms = self._placements.terms(task, project)
        return dict(terms.offered.remotes) if terms else {}

    def offered(self, project: str) -> Sequence[ForgeSettings]:
        return [terms.forge for terms in self._placements.offers(project) if terms.forge]

    def client(self, machine: str, project: str, repository: str) -> Forge:
        if machine not in self._machines:
            raise NoAnswer(f"the runner {machine} was removed")
        return _RemoteForge(self._machines[machine], forge_target(project, repository))


class _RemoteForge:
    """Implements `Forge`."""

    def __init__(self, machine: Machine, target: str) -> None:
        self._machine = machine
        self._target = target

    async def repository(self) -> Repository:
        return await self._call(Forge.repository)

    async def find(self, head_branch: str) -> PullRequest | None:
        return await self._call(Forge.find, head_branch)

    async def open(
        self, head_branch: str, base_branch: str, title: str, body: str, *, draft: bool
    ) -> PullRequest:
        return await self._call(Forge.open, head_branch, base_branch, title, body, draft=draft)

    async def get(self, number: int) -> PullRequest:
        return await self._call(Forge.get, number)

    async def comments(self, number: int) -> Sequence[Comment]:
        return await self._call(Forge.comments, number)

    async def failed_checks(self, pull: PullRequest) -> Sequence[FailedCheck]:
        return await self._call(Forge.failed_checks, pull)

    async def log(self, job: int) -> str:
        return await self._call(Forge.log, job)

    async def close(self) -> None:
        return

    async def _call(
        self, method: Callable[Concatenate[Any, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        name = self._machine.name
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await self._machine.peer.call(self._target, method, *args, **kwargs)
        except (Disconnected, TimeoutError):
            raise NoAnswer(f"the runner {name}, which has the token, did not answer") from None
        except Problem as problem:
            raise ForgeError(f"on the runner {name}: {problem}") from problem
