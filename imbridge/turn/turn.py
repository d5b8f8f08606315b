"""One turn, from a request that leaves the queue to its one visible result."""

import asyncio
from collections.abc import Coroutine
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from imbridge.common.values import Request, Task, shortened
from imbridge.delivery.live_progress import LiveProgress
from imbridge.ports import agent
from imbridge.ports.agent import Session, SessionGone
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import TaskRuntime
from imbridge.store import StoreError
from imbridge.tasks.active import ActiveTurn, Stop
from imbridge.tasks.budgets import require_budget
from imbridge.tasks.services import Services
from imbridge.turn.calls import Host
from imbridge.turn.context import TurnCaller
from imbridge.turn.progress import Progress
from imbridge.turn.prompt import build_prompt
from imbridge.turn.report import TurnReport, listed
from imbridge.util.background import cancel

_REMEMBERED_ANSWER = 4000  # characters, for an agent that reads the thread


async def run_turn(services: Services, running: ActiveTurn) -> None:
    request = running.request
    outbox = services.outboxes[request.address.chat]
    report, progress = TurnReport(request), Progress(running)
    live = LiveProgress(outbox, request, progress.view)
    task = None
    with report.catching():
        task = services.store.tasks.get(request.task)
        assert task  # a queued request keeps its task from being pruned
        services.access.require(request.member, request.address, task)
        if request.needs_model:
            require_budget(services, request.member, task.project)
        async with services.runner.use(task.id, task.project) as runtime:
            await _Turn(services, running, task, runtime, report, progress).run()
    report.seconds = running.timer.seconds
    _conclude(services, report, task)
    live.end(report.last_progress())


def _conclude(services: Services, report: TurnReport, task: Task | None) -> None:
    """The result and the end of the request are stored together, or not at all."""
    store, request, usage = services.store, report.request, report.usage
    outbox = services.outboxes[request.address.chat]
    try:
        with store.transaction():
            cut_short = report.stop and report.stop.resumable
            answer = outbox.composer.text(report.remembered[: 2 * _REMEMBERED_ANSWER])
            store.inbox.mark(
                request, "interrupted" if cut_short else "done", answer[:_REMEMBERED_ANSWER]
            )
            if task:
                store.spending.add(request.member.id, task.project, usage)
            outbox.answer(request, *report.pieces())
    except StoreError:
        outbox.answer(request, *report.pieces())
    services.note(
        "turn",
        task=request.task,
        person=request.member.id,
        outcome=report.ending,
        seconds=round(report.seconds, 3),
        tokens=usage.tokens,
        cost_usd=usage.cost_usd,
    )


class _Turn:
    def __init__(
        self,
        services: Services,
        running: ActiveTurn,
        task: Task,
        runtime: TaskRuntime,
        report: TurnReport,
        progress: Progress,
    ) -> None:
        self._services = services
        self._running = running
        self._task = task
        self._runtime = runtime
        self._report = report
        self._progress = progress
        self._caller = TurnCaller(services, running, task, runtime)
        self._host = Host(services, self._caller, runtime, progress)
        self._agent = "shell" if running.request.kind == "shell" else task.agent

    async def run(self) -> None:
        try:
            await self._supervised(self._work())
            self._report.changed_files = self._caller.changed_files
            if self._runtime.isolated:
                self._services.approvals.withdraw(self._task.id)
                await self._deliver_in_time()
        finally:
            self._caller.finish()

    async def _deliver_in_time(self) -> None:
        """A turn that was stopped gets a moment to save its work. A stop meanwhile ends this."""
        if self._report.stop:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._services.config.now.limits.interrupt_seconds):
                    await self._deliver()
                    return
        elif await self._supervised(self._deliver()):
            return
        self._report.notes.append(
            phrase("Committing was cut short. The work is kept, and the next turn delivers it.")
        )

    async def _deliver(self) -> None:
        composer = self._services.outboxes[self._running.request.address.chat].composer
        summary = shortened(composer.text(self._running.request.text), 72)
        with self._report.catching():
            summary = summary or f"Task {self._task.id}"
            self._report.delivery = await self._runtime.deliver(summary, self._host)

    async def _supervised(self, step: Coroutine[Any, Any, None]) -> bool:
        """False if it was cut short."""
        work = asyncio.create_task(step)
        try:
            await self._supervise(work)
        finally:
            await cancel(work)
        return not work.cancelled()

    async def _supervise(self, work: asyncio.Task[None]) -> None:
        """Wait for the work, and end it by force if it is stopped or runs out of time."""
        running, clock = self._running, self._running.timer
        watched: tuple[asyncio.Future[None] | asyncio.Future[Stop], ...] = (work, running.stop)
        while not work.done() and not running.stop.done():
            if reason := clock.exceeded():
                self._services.queue.stop(self._task.id, Stop(reason, resumable=True))
            await asyncio.wait(watched, timeout=clock.slack(), return_when=asyncio.FIRST_COMPLETED)
        if not running.stop.done():
            return
        self._report.stop = running.stop.result()
        if running.session:
            with suppress(TimeoutError, Problem):
                async with asyncio.timeout(self._services.config.now.limits.interrupt_seconds):
                    await running.session.interrupt()
                    await asyncio.wait([work])
        await cancel(work)
        # An interrupt leaves what the agent had put in the background.
        await self._runtime.end_sessions()

    async def _work(self) -> None:
        with self._report.catching():
            async with self._runtime.hosted_by(self._host):
                request = self._running.request
                if request.kind == "undo":
                    await self._undo()
                elif todo := await self._sync(request) if request.kind == "sync" else request:
                    await self._converse(todo)

    async def _undo(self) -> None:
        undone = self._report.undone = await self._runtime.undo()
        self._report.notes.append(
            phrase(
                "Undone: {files}. Commit `{commit}` keeps that work. Files that git ignores, and "
                "installed packages, stay as they are.",
                files=listed(list(undone.files)) or phrase("the turn's commits"),
                commit=undone.commit,
            )
        )

    async def _sync(self, request: Request) -> Request | None:
        """Returns what is left for the agent to do."""
        synced, notes = await self._runtime.sync(), self._report.notes
        notes += synced.notes
        if synced.files:
            notes.append(phrase("Brought in: {files}", files=listed(list(synced.files))))
        if not synced.conflicts:
            notes.append(phrase("The task is up to date with the owner's folder."))
            return None
        notes.append(
            phrase("There were conflicts in: {files}", files=listed(list(synced.conflicts)))
        )
        if self._services.runner.traits(self._agent).commands_only:
            return None
        text = "The owner's newer edits conflict with yours. Resolve these, dropping neither side:"
        return replace(request, kind="work", text="\n".join((text, *synced.conflicts)))

    async def _converse(self, request: Request) -> None:
        traits = self._services.runner.traits(self._agent)
        if not traits.gated:  # its writes cannot be seen coming
            await self._caller.claim_folder()
        session = await self._session()
        first = self._task.resume is None
        prompt = await build_prompt(self._services, request, self._runtime, traits, first=first)
        self._running.timer.prompted()
        self._running.session = session
        try:
            async with aclosing(session.turn(prompt)) as events:
                async for event in events:
                    self._take(event)
        except Exception:
            await self._runtime.end_sessions()
            raise
        finally:
            self._running.session = None
            self._running.timer.answered()
        if traits.commands_only and self._report.failed and (denial := self._caller.last_denial):
            # The agent was given the reason in English.
            self._report.notes[-1] = phrase("The command was not run: {reason}", reason=denial)

    async def _session(self) -> Session:
        task, runtime = self._task, self._runtime
        if self._agent != task.agent:
            return await runtime.session(self._agent, None, None)
        try:
            return await runtime.session(task.agent, task.model, task.resume)
        except SessionGone:
            self._caller.tell(
                phrase("The earlier session is gone, so the agent starts without that context.")
            )
            self._keep_resume(None)
            return await runtime.session(task.agent, task.model, None)

    def _take(self, event: agent.Event) -> None:
        if not isinstance(event, agent.Resumable):
            self._running.timer.sign_of_life()
        match event:
            case agent.Resumable(token):
                self._keep_resume(token)
            case agent.Said(text):
                self._progress.add_text(text)
            case agent.Planned(steps):
                self._progress.plan = steps
            case agent.CallEnded():
                self._progress.steps.pop(event.call_id, None)
                self._caller.call_ended(event)
            case agent.Notice(text):
                self._caller.tell(text)
            case agent.Finished(answer, usage, _, problem):
                self._report.answer, self._report.usage = answer, usage
                if problem and not self._running.stop.done():
                    self._report.fail(problem)

    def _keep_resume(self, token: str | None) -> None:
        if token == self._task.resume:
            return
        self._task = replace(self._task, resume=token)
        tasks = self._services.store.tasks
        with suppress(StoreError):  # the agent in memory still has the context
            if stored := tasks.get(self._task.id):  # `model NAME` may have changed it since
                tasks.save(replace(stored, resume=token))
