"""Which machine each task runs on. A task goes to a free runner that fits, and stays there."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial

from imbridge.config.live import LiveConfig
from imbridge.config.model import Project
from imbridge.fleet.hub.machine import Machine
from imbridge.fleet.hub.terms import Terms, withdrawn
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store import Store
from imbridge.store.runners import Placement
from imbridge.turn.active import ActiveTurn

_MOST_CACHED = 10_000


@dataclass(frozen=True, slots=True)
class _Needs:
    project: str
    agent: str
    runner: str | None  # the only one that will do
    placement: Placement | None


class Placements:
    """Implements `Slots`: `parallel_tasks` on this machine, and on each runner its own."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        machines: Mapping[str, Machine],
        running: Mapping[str, ActiveTurn],
    ) -> None:
        self._config = config
        self._store = store
        self._machines = machines
        self._running = running
        self._cached: dict[str, _Needs | None] = {}

    def is_remote(self, task: str) -> bool:
        return self._needs(task) is not None

    def placement(self, task: str) -> Placement | None:
        return needs.placement if (needs := self._needs(task)) else None

    def runner_of(self, task: str) -> str:
        """Empty for this machine, and until the task's first turn."""
        return placement.runner if (placement := self.placement(task)) else ""

    def terms(self, task: str, project: str) -> Terms | None:
        machine = self._machines.get(self.runner_of(task))
        return (machine.projects or {}).get(project) if machine else None

    def offers(self, project: str) -> list[Terms]:
        """Only from the runners that the owner lets have it."""
        fitting = (each for each in self._machines.values() if self._fits(each, project))
        return [terms for each in fitting if (terms := (each.projects or {}).get(project))]

    def project_of(self, task: str, name: str, project: Project) -> Project:
        if not self.is_remote(task):
            return project
        machine = self._machines.get(self.runner_of(task))
        if not machine or machine.projects is None:  # so none of its calls can come
            return project.model_copy(update={"forge": None, "check": ""})
        terms = machine.projects.get(name)
        return (
            terms.applied_to(project) if terms and self._fits(machine, name) else withdrawn(project)
        )

    def machine(self, task: str) -> Machine:
        """The runner that holds the task, if it may still. Else `Problem`."""
        if not ((needs := self._needs(task)) and needs.placement):
            raise Problem(phrase("This task has not started on any machine yet."))
        if reason := self.objection(task):
            raise Problem(reason)
        return self._machines[needs.placement.runner]

    def objection(self, task: str) -> Phrase | None:
        if not ((needs := self._needs(task)) and needs.runner):
            return None
        machine = self._machines.get(needs.runner)
        if machine and not machine.stored.invited_until and self._fits(machine, needs.project):
            may_come_back = machine.state != "online"
            if may_come_back or self._able(needs.project, needs.agent, needs.runner):
                return None
        return phrase(
            "This task is on machine `{name}`, which does not work on `{project}` with {agent} "
            "now. Say `new` to start another task.",
            name=needs.runner,
            project=needs.project,
            agent=needs.agent,
        )

    def load(self) -> Counter[str]:
        """The turns at work on each runner, and under "" those on this machine."""
        return Counter(self.runner_of(t) for t, turn in self._running.items() if not turn.waiting)

    def free(self) -> Callable[[str], bool]:
        load = self.load()
        here = load[""] < self._config.now.limits.parallel_tasks
        choice = cache(partial(self._choice, load))

        def has_room(task: str) -> bool:
            if not (needs := self._needs(task)):
                return here
            if self.objection(task):
                return True  # its turn only says so
            return choice(needs.project, needs.agent, needs.runner) is not None

        return has_room

    def take(self, task: str) -> None:
        if not (needs := self._needs(task)) or needs.placement:
            return
        chosen = self._choice(self.load(), needs.project, needs.agent, needs.runner, task)
        if chosen and chosen.projects:
            folder = chosen.projects[needs.project].offered.folder
            self._store.runners.place(task, Placement(chosen.name, folder))
            self.forget(task)

    def awaited_machine(self, task: str) -> Phrase | None:
        needs = self._needs(task)
        if (
            not needs
            or self.objection(task)
            or self._able(needs.project, needs.agent, needs.runner)
        ):
            return None
        machine = self._machines.get(needs.runner or "")
        if machine and machine.state != "online":
            return phrase("waiting for machine `{name}`, which is not online", name=machine.name)
        return phrase(
            "waiting for a machine: none that is online offers `{project}` with {agent}",
            project=needs.project,
            agent=needs.agent,
        )

    def spare_task(self, project: str, agent: str) -> str | None:
        """The id of a spare on the runner that a new task would go to."""
        machine = self._choice(self.load(), project, agent, None)
        for spare in machine.spares if machine else ():
            if (spare.project, spare.agent) == (project, agent) and not self._known(spare.task):
                return spare.task
        return None

    def forget(self, task: str) -> None:
        self._cached.pop(task, None)

    def _known(self, task: str) -> bool:
        return self._store.tasks.get(task) is not None

    def _choice(
        self, load: Counter[str], project: str, agent: str, runner: str | None, task: str = ""
    ) -> Machine | None:
        def rank(machine: Machine) -> tuple[bool, float]:
            has_spare = any(spare.task == task for spare in machine.spares)
            return not has_spare, load[machine.name] / machine.slots

        free = (each for each in self._able(project, agent, runner) if load[each.name] < each.slots)
        return min(free, key=rank, default=None)

    def _able(self, project: str, agent: str, runner: str | None) -> list[Machine]:
        machines = [self._machines.get(runner)] if runner else self._machines.values()
        return [
            machine
            for machine in machines
            if machine and machine.state == "online" and self._fits(machine, project)
            if (terms := (machine.projects or {}).get(project)) and terms.has_agent(agent)
        ]

    def _fits(self, machine: Machine, project: str) -> bool:
        configured = self._config.now.projects.get(project)
        return configured is not None and machine.matches(configured.runners)

    def _needs(self, task_id: str) -> _Needs | None:
        """None for a task of this machine."""
        if task_id in self._cached:
            return self._cached[task_id]
        if not (task := self._store.tasks.get(task_id)):
            return None
        if len(self._cached) >= _MOST_CACHED:
            self._cached.clear()
        needs = None
        if not task.folder:
            placement = self._store.runners.placement(task_id)
            runner = placement.runner if placement else None
            # On another machine, a subtask could have a higher level than the task that asked.
            parent = self._store.tasks.get(task.parent) if task.parent else None
            if not runner and parent and parent.project == task.project:
                runner = self.runner_of(parent.id) or None
            needs = _Needs(task.project, task.agent, runner, placement)
        self._cached[task_id] = needs
        return needs
