"""Run each request that leaves the queue, and end it with one visible result."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from imbridge.access.rights import Access
from imbridge.audit import AuditLog, on_machine
from imbridge.common.codes import unique_id
from imbridge.common.values import Request, Task
from imbridge.delivery.live_progress import LiveProgress
from imbridge.delivery.outbox import Outbox
from imbridge.forges.links import LinkedPullRequests
from imbridge.ports.publishing import Publish
from imbridge.ports.runner import Runner
from imbridge.store import Store, StoreError
from imbridge.tasks.admission import Admission
from imbridge.tasks.budgets import Budgets
from imbridge.tasks.queue import TaskQueue
from imbridge.turn.active import ActiveTurn
from imbridge.turn.context import TurnContext
from imbridge.turn.progress import Progress
from imbridge.turn.report import TurnReport
from imbridge.turn.turn import Turn

NewTurn = Callable[[TurnContext, TurnReport, Progress], Turn]

_REMEMBERED_ANSWER = 4000  # characters, for an agent that reads the thread
_RECENT_TURNS = 30


def _publishing(asked: Request, wish: Publish) -> Request:
    """For the same person, in the same thread."""
    request = Request(unique_id(), asked.task, asked.member, asked.address, wish.command, "publish")
    return replace(request, origin=asked.origin, publish=wish)


class TurnRunner:
    """Checks a request once more, opens its task, runs the turn and stores its result."""

    def __init__(
        self,
        store: Store,
        audit: AuditLog,
        access: Access,
        budgets: Budgets,
        queue: TaskQueue,
        admission: Admission,
        runner: Runner,
        links: LinkedPullRequests,
        outboxes: Mapping[str, Outbox],
        new_turn: NewTurn,
    ) -> None:
        self._store = store
        self._audit = audit
        self._access = access
        self._budgets = budgets
        self._queue = queue
        self._admission = admission
        self._runner = runner
        self._links = links
        self._outboxes = outboxes
        self._new_turn = new_turn
        self._folder_locks: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self, active: ActiveTurn) -> None:
        request = active.request
        outbox = self._outboxes[request.address.chat]
        report, progress = TurnReport(request), Progress(active)
        live = None if request.quiet else LiveProgress(outbox, request, progress.view)
        task = None
        with report.catching():
            task = self._store.tasks.get(request.task)
            assert task  # a queued request keeps its task from being pruned
            report.project, report.machine = task.project, self._runner.machine_of(task.id)
            report.is_first = not self._store.inbox.has_answered(task.id, _RECENT_TURNS)
            self._access.require(request.member, request.address, task)
            if request.needs_model:
                self._budgets.require(request.member, task.project)
            async with self._runner.use(task.id, task.project) as runtime:
                task = await self._links.adopt(task, request, has_copy=runtime.isolated)
                if task.base:
                    runtime.start_from(task.base)
                folder = (runtime.machine, runtime.folder)
                lock = None if runtime.isolated else self._folder_locks[folder]
                turn = TurnContext(active, task, runtime, outbox, self._queue.unpaused, lock)
                await self._new_turn(turn, report, progress).run()
        if report.failed and active.stop.done():  # its runner was lost before the turn began
            report.stop = active.stop.result()
        report.seconds = active.timer.seconds
        self._conclude(report, task)
        active.transcript.ended(report.pieces(), report.last_event())
        if live:
            live.end(report.last_progress())

    def _conclude(self, report: TurnReport, task: Task | None) -> None:
        """The result and the end of the request are stored together, or not at all."""
        store, request, usage = self._store, report.request, report.usage
        outbox = self._outboxes[request.address.chat]
        try:
            with store.transaction():
                cut_short = report.stop and report.stop.resumable
                answer = outbox.composer.text(report.remembered[: 2 * _REMEMBERED_ANSWER])
                store.inbox.mark(
                    request, "interrupted" if cut_short else "done", answer[:_REMEMBERED_ANSWER]
                )
                if task:
                    store.spending.add(request.member.id, task.project, usage)
                if task and report.to_publish:
                    self._admission.follow_up(task, _publishing(request, report.to_publish))
                if not report.is_silent:
                    outbox.answer(request, *report.pieces())
        except StoreError:
            if not report.is_silent:
                outbox.answer(request, *report.pieces())
        self._audit.try_append(
            "turn",
            task=request.task,
            person=request.member.id,
            outcome=report.ending,
            seconds=round(report.seconds, 3),
            tokens=usage.tokens,
            cost_usd=usage.cost_usd,
            **on_machine(report.machine),
        )
