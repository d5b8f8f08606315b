"""Which turn runs next: tasks side by side up to a limit, and each one turn at a time."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from imbridge.approvals.approvals import Approvals
from imbridge.common.values import Request
from imbridge.config.live import LiveConfig
from imbridge.delivery.outbox import Outbox
from imbridge.store import Store, StoreError
from imbridge.store.events import TaskEvent
from imbridge.store.inbox import State
from imbridge.store.reserve import Reserve
from imbridge.tasks.slots import LocalSlots, Slots
from imbridge.tasks.waiting import WaitingTurns
from imbridge.turn.active import ActiveTurn, Stop
from imbridge.turn.timer import TurnTimer
from imbridge.turn.transcript import Transcript
from imbridge.util.background import Background
from imbridge.util.clock import monotonic

log = logging.getLogger(__name__)

OWNER = "owner"

_PAUSED_BY = "paused by"
_STREAK_SECONDS = 60  # a task with more to do keeps its slot, and its warm agent, this long
_RETRY_SECONDS = 5


class TaskQueue:
    """Starts queued requests fairly, one turn for each task and a limited number in all."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        reserve: Reserve,
        approvals: Approvals,
        outboxes: Mapping[str, Outbox],
    ) -> None:
        self.running: dict[str, ActiveTurn] = {}
        self.slots: Slots = LocalSlots(config, lambda: self.at_work)
        self.paused_by = store.notes.get(_PAUSED_BY)
        self.unpaused = asyncio.Event()
        self._config = config
        self._store = store
        self._reserve = reserve
        self._approvals = approvals
        self._outboxes = outboxes
        self._queued: dict[str, deque[Request]] = {}
        self._count = 0
        self._ready: deque[str] = deque()  # tasks that have a request and no turn
        self._streaks: dict[str, float] = {}
        self._run: Callable[[ActiveTurn], Awaitable[None]] | None = None
        self._turns = Background()
        self._retry: asyncio.TimerHandle | None = None
        if not self.paused_by:
            self.unpaused.set()

    def __len__(self) -> int:
        return self._count

    @property
    def at_work(self) -> int:
        return sum(not running.waiting for running in self.running.values())

    def waiting_turns(self) -> WaitingTurns:
        return WaitingTurns(self.running.values(), self._config.now.limits)

    def queued(self, task: str) -> int:
        return len(self._queued.get(task, ()))

    def busy_tasks(self) -> list[str]:
        return list({**self.running, **self._queued})

    def start(self, run: Callable[[ActiveTurn], Awaitable[None]]) -> None:
        self._run = run
        self.dispatch()

    def add(self, request: Request) -> None:
        """The request is already stored."""
        if request.task not in self._queued and request.task not in self.running:
            self._ready.append(request.task)
        self._queued.setdefault(request.task, deque()).append(request)
        self._count += 1
        self.dispatch()

    def take_back(self, task: str, unwanted: Callable[[Request], bool]) -> list[Request]:
        """Remove queued requests. The caller owes each a visible result."""
        taken = [request for request in self._queued.get(task, ()) if unwanted(request)]
        for request in taken:
            self._store.when_possible(partial(self._store.inbox.mark, request, "done"))
            self._store.after_commit(partial(self._remove, request))
            self._store.events.try_add(request, TaskEvent("ended", outcome="dropped"))
        return taken

    def stop(self, task: str, stop: Stop) -> bool:
        """End the task's turn, if it has one. From now on none of its cards can approve."""
        running = self.running.get(task)
        if running and not running.stop.done():
            running.stop.set_result(stop)
            self._approvals.withdraw(task)
        return running is not None

    def pause(self, by: str | None) -> None:
        """While paused, no turn starts and no call is released. None lifts the pause."""
        store = self._store
        if by:
            self.paused_by = by
            self.unpaused.clear()
            store.even_if_unsaved(partial(store.when_possible, self._save_pause))
        else:
            store.notes.set(_PAUSED_BY, None)
            store.after_commit(self._lift_pause)

    def _save_pause(self) -> None:
        """As it stands now: it may have been lifted while the disk was full."""
        self._store.notes.set(_PAUSED_BY, self.paused_by)

    def _lift_pause(self) -> None:
        self.paused_by = None
        self.unpaused.set()
        self.dispatch()

    async def drain(self, seconds: float, stop: Stop) -> None:
        """Start nothing more, give the turns at work a moment, then stop them."""
        self._run = None
        for task, running in list(self.running.items()):
            if running.waiting:
                self.stop(task, stop)
        await self._turns.wait(seconds)
        for task in list(self.running):
            self.stop(task, stop)
        await self._turns.wait(self._config.now.limits.interrupt_seconds + seconds)
        await self._turns.close()

    def dispatch(self) -> None:
        limits = self._config.now.limits
        while (
            self._run
            and not self.paused_by
            and self._ready
            and (has_slot := self.slots.free())
            and (request := self._next(has_slot))
        ):
            try:
                # On disk before it begins, so that no crash can start it a second time.
                with self._store.transaction(synced=True):
                    self._store.inbox.mark(request, "running")
                    self._store.tasks.touch(request.task)
                    self.slots.take(request.task)
            except StoreError as error:
                log.error("Task %s stays queued: %s", request.task, error)
                self._try_again_later()
                return
            self._ready.remove(request.task)
            composer = self._outboxes[request.address.chat].composer
            transcript = Transcript(self._store.events, composer, request)
            running = self.running[request.task] = ActiveTurn(
                request, TurnTimer(limits), transcript, self.dispatch
            )
            self._remove(request)
            self._streaks.setdefault(request.task, monotonic())
            self._turns.start(self._turn(self._run, running))

    def _next(self, has_slot: Callable[[str], bool]) -> Request | None:
        """A turn needs its chat open from the start, for the thread and the attachments."""
        heads = (self._queued[task][0] for task in self._ready if has_slot(task))
        if self._ready and self._reserve.disk_is_full:
            # What little room there is goes to the commands that can free more.
            heads = (request for request in heads if request.kind == "shell")
            self._try_again_later()
        allow = self.waiting_turns().allow
        startable = (r for r in heads if allow(r.member) and self._outboxes[r.address.chat].is_open)
        return next(startable, None)

    def _try_again_later(self) -> None:
        if self._retry:
            self._retry.cancel()
        self._retry = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.dispatch)

    def _remove(self, request: Request) -> None:
        task = request.task
        self._queued[task].remove(request)
        self._count -= 1
        if not self._queued[task]:
            del self._queued[task]
            if task not in self.running:
                self._ready.remove(task)
                self._streaks.pop(task, None)

    async def _turn(
        self, run: Callable[[ActiveTurn], Awaitable[None]], running: ActiveTurn
    ) -> None:
        task = running.request.task
        try:
            running.transcript.started()
            await run(running)
            # On a full disk the turn could not store its end, and a restart would call it lost.
            resumable = running.stop.done() and running.stop.result().resumable
            state: State = "interrupted" if resumable else "done"
            self._store.when_possible(partial(self._store.inbox.end, running.request, state))
        finally:
            del self.running[task]
            since = self._streaks.pop(task)
            if task in self._queued and monotonic() - since < _STREAK_SECONDS:
                self._streaks[task] = since
                self._ready.appendleft(task)
            elif task in self._queued:
                self._ready.append(task)
            self.dispatch()
