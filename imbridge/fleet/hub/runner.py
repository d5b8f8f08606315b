"""Send each task to the machine that holds it: this one, or a runner."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress

from imbridge.common.codes import TASK_ID, unique_id
from imbridge.config.live import LiveConfig
from imbridge.config.model import RemoteAgent
from imbridge.fleet.hub.machine import Machine
from imbridge.fleet.hub.placement import Placements
from imbridge.fleet.hub.runtime import RemoteRuntime, in_time
from imbridge.fleet.link.peer import ROOT
from imbridge.fleet.link.protocol import RunnerService
from imbridge.ports.agent import PastSession, Traits
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import MachineStatus, Runner, Skill, TaskRuntime
from imbridge.ports.work import LeftRunning

_LISTING_SECONDS = 3  # `imbridge status` waits for it


class FleetRunner:
    """Implements `Runner`."""

    def __init__(
        self,
        config: LiveConfig,
        local: Runner,
        machines: Mapping[str, Machine],
        placements: Placements,
    ) -> None:
        self._config = config
        self._local = local
        self._machines = machines
        self._placements = placements

    def traits(self, agent: str) -> Traits:
        """Until a runner has offered an agent that only runners have, it can do nothing special."""
        if not isinstance(self._config.now.agents[agent], RemoteAgent):
            return self._local.traits(agent)
        offers = (t for name in self._config.now.projects for t in self._placements.offers(name))
        known = (traits for t in offers for name, traits in t.offered.agents if name == agent)
        return next(known, Traits(gated=True))

    def claim_spare(self, project: str, agent: str, model: str | None) -> str | None:
        if not self._config.now.projects[project].runners:
            return self._local.claim_spare(project, agent, model)
        task = self._placements.spare_task(project, agent) if model is None else None
        return task if task and re.fullmatch(TASK_ID, task) else None

    @asynccontextmanager
    async def use(self, task: str, project: str) -> AsyncIterator[TaskRuntime]:
        if not self._placements.is_remote(task):
            async with self._local.use(task, project) as runtime:
                yield runtime
            return
        machine, placement = self._placements.machine(task), self._placements.placement(task)
        peer, target = machine.peer, unique_id()
        assert placement  # or the task would have no machine
        using = peer.stream(ROOT, RunnerService.use, target, task, project, placement.folder)
        async with peer.lending(target), aclosing(using):
            opened = await in_time(machine.name, anext(using))
            terms = self._placements.terms(task, project)
            machine.with_agent.add(task)  # until the runner's next report
            yield RemoteRuntime(peer, target, machine.name, terms, opened)

    async def release(self, task: str) -> None:
        if not self._placements.is_remote(task):
            await self._local.release(task)
        elif machine := self._connected(task):
            await in_time(machine.name, machine.peer.call(ROOT, RunnerService.release, task))

    async def tidy(self, task: str, project: str, folder: str, *, forget: bool) -> bool:
        placement = self._placements.placement(task)
        if not self._placements.is_remote(task):
            gone = await self._local.tidy(task, project, folder, forget=forget)
        elif not placement or placement.runner not in self._machines:
            gone = forget  # there are no files, or none that the bridge can reach
        elif machine := self._connected(task):
            call = machine.peer.call(
                ROOT, RunnerService.tidy, task, project, placement.folder, forget
            )
            gone = await in_time(machine.name, call)
        else:
            gone = False
        self._placements.forget(task)  # its id may be used again
        return gone

    def past_sessions(self, project: str, agent: str) -> Sequence[PastSession]:
        if self._config.now.projects[project].runners:
            raise Problem(phrase("Terminal sessions on other machines cannot be continued here."))
        return self._local.past_sessions(project, agent)

    def has_agent(self, task: str) -> bool:
        if not self._placements.is_remote(task):
            return self._local.has_agent(task)
        return (machine := self._connected(task)) is not None and task in machine.with_agent

    async def left_running(self, task: str | None = None) -> Mapping[str, Sequence[LeftRunning]]:
        found = {name: [*left] for name, left in (await self._local.left_running(task)).items()}

        async def ask(machine: Machine) -> None:
            with suppress(Problem):
                call = machine.peer.call(ROOT, RunnerService.left_running, task)
                for holder, process in await in_time(machine.name, call, _LISTING_SECONDS):
                    if self.machine_of(holder) == machine.name:
                        found.setdefault(holder, []).append(process)

        machines = [self._connected(task)] if task else self._machines.values()
        await asyncio.gather(*(ask(m) for m in machines if m and m.is_connected and m.with_agent))
        return found

    async def end_left_running(self, task: str) -> Sequence[LeftRunning]:
        if not self._placements.is_remote(task):
            return await self._local.end_left_running(task)
        if not (machine := self._connected(task)):
            return ()
        return await in_time(
            machine.name, machine.peer.call(ROOT, RunnerService.end_left_running, task)
        )

    async def skills(self, project: str, agent: str) -> Sequence[Skill]:
        if not (wanted := self._config.now.projects[project].runners):
            return await self._local.skills(project, agent)
        for machine in self._machines.values():
            terms = (machine.projects or {}).get(project)
            if (
                machine.is_connected
                and machine.matches(wanted)
                and terms
                and terms.has_agent(agent)
            ):
                call = machine.peer.call(ROOT, RunnerService.skills, project, agent)
                return await in_time(machine.name, call)
        raise Problem(phrase("No machine that has `{project}` is online.", project=project))

    def machine_of(self, task: str) -> str:
        return self._placements.runner_of(task)

    def machines(self) -> Sequence[MachineStatus]:
        load, projects = self._placements.load(), self._config.now.projects
        return [
            MachineStatus(
                name,
                machine.state,
                machine.stored.labels,
                machine.unfit_version or machine.stored.version,
                load[name],
                machine.slots,
                tuple(
                    each
                    for each, project in projects.items()
                    if machine.matches(project.runners)
                    and (machine.projects is None or each in machine.projects)
                ),
            )
            for name, machine in sorted(self._machines.items())
        ]

    def _connected(self, task: str) -> Machine | None:
        machine = self._machines.get(self.machine_of(task))
        return machine if machine and machine.is_connected else None
