"""What the bridge knows of one runner."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from imbridge.config.fleet import is_among
from imbridge.fleet.hub.terms import Terms
from imbridge.fleet.link.peer import Disconnected, Peer
from imbridge.fleet.link.protocol import Offer, SpareTask
from imbridge.fleet.link.session import Session, boot_time
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.runner import MachineState
from imbridge.ports.work import LeftRunning
from imbridge.store.runners import StoredRunner

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Listeners:
    """How a machine reaches the rest of the bridge. Each is given the machine's name first."""

    changed: Callable[[str], None]  # it may be able to take a turn now
    lost: Callable[[str, Phrase], None]
    ended: Callable[[str, str, Sequence[LeftRunning], Phrase], None]
    idle: Callable[[str], Awaitable[None]]  # returns once it has no turn


class Machine:
    """Implements `BridgeService`. It keeps its last offer while it is offline."""

    def __init__(self, stored: StoredRunner, listeners: Listeners) -> None:
        self.name = stored.name
        self.stored = stored
        self.session: Session | None = None
        self.projects: dict[str, Terms] | None = None
        self.slots = 0
        self.spares: list[SpareTask] = []
        self.with_agent: set[str] = set()  # tasks
        self.unfit_version = ""  # the one with which it last tried in vain
        self.beat_due = 0.0  # by `boot_time`
        self._listeners = listeners
        self._has_offered = self._is_draining = False

    @property
    def state(self) -> MachineState:
        if self.stored.invited_until:
            return "invited"
        if not (self.session and self._has_offered):
            return "incompatible" if self.unfit_version else "offline"
        if boot_time() > self.beat_due:
            return "unreachable"
        return "draining" if self._is_draining else "online"

    @property
    def is_connected(self) -> bool:
        return self.state in ("online", "draining")

    @property
    def peer(self) -> Peer:
        if not (self.session and self._has_offered):
            raise Disconnected(phrase("Machine `{name}` is offline.", name=self.name))
        return self.session.peer

    def matches(self, wanted: Sequence[str]) -> bool:
        return is_among(wanted, self.name, self.stored.labels)

    def renewed(self, beat_due: float) -> None:
        was, self.beat_due = self.state, beat_due
        if was != self.state:
            self._listeners.changed(self.name)

    def session_ended(self, reason: Phrase) -> None:
        log.info("Runner %s is offline. %s", self.name, reason)
        self.session, self.spares, self.with_agent = None, [], set()
        self._has_offered = self._is_draining = False
        self._listeners.lost(self.name, reason)

    async def offer(self, offer: Offer) -> None:
        self.projects = {each.name: Terms.of(each) for each in offer.projects}
        if not self._has_offered:
            log.info("Runner %s is online, with: %s", self.name, ", ".join(self.projects))
        self.slots, self._has_offered, self.unfit_version = offer.slots, True, ""
        self._listeners.changed(self.name)

    def report(self, spares: tuple[SpareTask, ...], with_agent: tuple[str, ...]) -> None:
        self.spares, self.with_agent = list(spares), set(with_agent)

    def ended(self, task: str, left: tuple[LeftRunning, ...], why: Phrase) -> None:
        self._listeners.ended(self.name, task, left, why)

    async def drain(self) -> None:
        self._is_draining = True
        await self._listeners.idle(self.name)
