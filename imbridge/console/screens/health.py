"""Connections, agents, the queue, the pause, and the devices that are signed in."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version

from imbridge.access.rights import Access
from imbridge.chat.commands.machines import details, in_words
from imbridge.chat.devices import SignedInDevices
from imbridge.common.values import Member
from imbridge.config.fleet import is_among
from imbridge.config.live import LiveConfig
from imbridge.console.door import Door
from imbridge.console.visit import Done, Page, Refusal, Visit
from imbridge.delivery.connection import Connection
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.runner import MachineStatus, Runner
from imbridge.runner.sandbox.probe import sandbox_problem
from imbridge.store import Store
from imbridge.store.reserve import Reserve
from imbridge.tasks.control import TaskControl
from imbridge.tasks.queue import TaskQueue


@dataclass(frozen=True, slots=True)
class ShownAgent:
    """One agent of one project."""

    name: str
    project: str
    level: str
    sandboxed: bool
    turns: int  # that are under way


class HealthScreens:
    """How the bridge is doing, and the switches for when it is not doing well."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        reserve: Reserve,
        access: Access,
        devices: SignedInDevices,
        queue: TaskQueue,
        control: TaskControl,
        runner: Runner,
        door: Door,
        connections: Callable[[], Sequence[Connection]],
    ) -> None:
        self._config = config
        self._store = store
        self._reserve = reserve
        self._access = access
        self._devices = devices
        self._queue = queue
        self._control = control
        self._runner = runner
        self._door = door
        self._connections = connections
        self._version = version("imbridge")

    async def show(self, visit: Visit) -> Page:
        queue = self._queue
        values = {
            "version": self._version,
            "paused_by": queue.paused_by,
            "disk_is_full": self._reserve.disk_is_full,
            "at_work": queue.at_work,
            "slots": self._config.now.limits.parallel_tasks
            + sum(each.slots for each in self._runner.machines() if each.state == "online"),
            "held": len(queue.running) - queue.at_work,
            "queued": len(queue),
            "connections": [(c.name, c.state, c.bot, c.error) for c in self._connections()],
            "agents": self._agents(visit.member),
            "machines": self._machines(visit.member),
            "devices": self._devices.seen_by(visit.member),
            "why_no_vote": self._door.why_no_vote(visit.device),
        }
        return Page("health", phrase("Health"), values)

    async def more(self, _: Visit) -> Page:
        return Page("more", phrase("More"))

    async def pause(self, visit: Visit) -> Done:
        self._control.pause(self._approver(visit).id)
        return Done(phrase("Paused."))

    async def resume(self, visit: Visit) -> Done:
        self._control.resume(self._approver(visit).id)
        return Done(phrase("Resumed."))

    async def revoke(self, visit: Visit) -> Done:
        return Done(self._devices.sign_out(visit.text("id"), visit.member))

    def _approver(self, visit: Visit) -> Member:
        if not self._access.is_approver(visit.member):
            raise Refusal(HTTPStatus.FORBIDDEN, phrase("Only an approver can do that."))
        return visit.member

    def _machines(self, member: Member) -> list[tuple[MachineStatus, Phrase, Phrase]]:
        projects = self._config.now.projects.values()
        usable = (each for each in projects if each.users is None or member.id in each.users)
        wanted = {name for project in usable for name in project.runners}
        machines = self._runner.machines()
        return [
            (m, in_words(m.state), details(m))
            for m in machines
            if is_among(wanted, m.name, m.labels)
        ]

    def _agents(self, member: Member) -> list[ShownAgent]:
        tasks = filter(None, map(self._store.tasks.get, self._queue.running))
        turns = Counter((task.project, task.agent) for task in tasks)
        return [
            ShownAgent(agent, name, project.level, not sandbox_problem(project), turns[name, agent])
            for name, project in self._config.now.projects.items()
            if not project.runners and (project.users is None or member.id in project.users)
            for agent in dict.fromkeys((project.agent, *project.agents))
        ]
