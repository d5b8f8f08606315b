"""One turn of an agent in a task's workspace."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from imbridge.approvals.approvals import Approvals
from imbridge.common.values import Request
from imbridge.config.live import LiveConfig
from imbridge.ports import agent
from imbridge.ports.agent import Prompt, Session, SessionGone
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Publish
from imbridge.ports.runner import Runner
from imbridge.store import StoreError
from imbridge.store.tasks import Tasks
from imbridge.turn.active import Stop
from imbridge.turn.answer import Answer
from imbridge.turn.calls import TurnCalls
from imbridge.turn.checks import Checks, for_the_agent
from imbridge.turn.commits import labels_for, split_proposal
from imbridge.turn.context import TurnContext
from imbridge.turn.progress import Progress
from imbridge.turn.prompt import PromptBuilder
from imbridge.turn.report import TurnReport, listed
from imbridge.util.background import cancel

_ALL_MESSAGES = "messages.md"

PublishWork = Callable[[TurnContext, Publish], Awaitable[Phrase]]


class Turn:
    """Prompts the agent, watches the time limits, and delivers the work."""

    def __init__(
        self,
        config: LiveConfig,
        tasks: Tasks,
        approvals: Approvals,
        runner: Runner,
        prompts: PromptBuilder,
        checks: Checks,
        publish: PublishWork,
        context: TurnContext,
        calls: TurnCalls,
        report: TurnReport,
        progress: Progress,
    ) -> None:
        self._config = config
        self._tasks = tasks
        self._approvals = approvals
        self._runner = runner
        self._prompts = prompts
        self._checks = checks
        self._publish_work = publish
        self._context = context
        self._calls = calls
        self._report = report
        self._progress = progress
        self._active, self._task, self._runtime = context.active, context.task, context.runtime
        self._agent = "shell" if context.request.kind == "shell" else context.task.agent

    async def run(self) -> None:
        try:
            await self._supervised(self._work())
            self._report.changed_files = self._calls.changed_files
            if self._runtime.isolated and not self._active.request.publish:
                self._approvals.withdraw(self._task.id)
                await self._deliver_in_time()
            if not self._report.stop:
                self._report.to_publish = self._context.to_publish
        finally:
            self._context.finish()
            self._approvals.withdraw(self._task.id)
            self._calls.finish()

    async def _deliver_in_time(self) -> None:
        """A turn that was stopped gets a moment to save its work. A stop meanwhile ends this."""
        if self._report.stop:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._config.now.limits.interrupt_seconds):
                    await self._deliver()
                    return
        elif await self._supervised(self._deliver()):
            return
        self._report.notes.append(
            phrase("Committing was cut short. The work is kept, and the next turn delivers it.")
        )

    async def _deliver(self) -> None:
        context, report = self._context, self._report
        with report.catching():
            labels = labels_for(context, self._config.now.projects.get(self._task.project))
            message = context.outbox.composer.text(report.commit_message)
            report.delivery = await self._runtime.deliver(message, self._calls, labels)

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
        active, timer = self._active, self._active.timer
        watched: tuple[asyncio.Future[None] | asyncio.Future[Stop], ...] = (work, active.stop)
        while not work.done() and not active.stop.done():
            if reason := timer.exceeded():
                active.stop.set_result(Stop(reason, resumable=True))
                self._approvals.withdraw(self._task.id)
            await asyncio.wait(
                watched, timeout=timer.seconds_left(), return_when=asyncio.FIRST_COMPLETED
            )
        if not active.stop.done():
            return
        self._report.stop = active.stop.result()
        if active.session:
            with suppress(TimeoutError, Problem):
                async with asyncio.timeout(self._config.now.limits.interrupt_seconds):
                    await active.session.interrupt()
                    await asyncio.wait([work])
        await cancel(work)
        # An interrupt leaves what the agent had put in the background.
        await self._runtime.end_sessions()

    async def _work(self) -> None:
        with self._report.catching():
            async with self._runtime.hosted_by(self._calls):
                self._name_start()
                request = self._active.request
                if request.kind == "undo":
                    await self._undo()
                elif request.publish:
                    await self._publish(request.publish)
                elif todo := await self._sync(request) if request.kind == "sync" else request:
                    await self._converse(todo)
                    await self._check_and_retry()

    def _name_start(self) -> None:
        if self._report.is_first and (base := self._runtime.started_from):
            self._report.start = phrase(
                "Started in `{project}`, from {base}.", project=self._task.project, base=base
            )

    async def _check_and_retry(self) -> None:
        """Before the work is committed, so that it and its fixes make one commit."""
        project, report = self._task.project, self._report
        retries = 0 if self._agent == "shell" else self._checks.retries(project)
        edits = 0
        while self._checks.command(project) and await self._needs_check(edits):
            edits = self._calls.edits
            self._progress.steps["check"] = self._checks.command(project)
            checked = report.checked = await self._checks.run(self._context)
            del self._progress.steps["check"]
            if not (retries and checked and checked.outcome == "failed") or report.failed:
                return
            retries -= 1
            report.keep_answer()
            await self._send(await self._session(), Prompt(for_the_agent(checked)))

    async def _needs_check(self, edits_checked: int) -> bool:
        if self._context.stopped:
            return False
        if not (tree := await self._runtime.working_tree()):
            return self._calls.edits > edits_checked
        if not (tree.changed or self._report.checked):
            return False
        self._report.checked = self._checks.of_tree(self._context, tree.id)
        return self._report.checked is None

    async def _publish(self, wish: Publish) -> None:
        await self._deliver()  # whatever a stopped turn, or a process since, has left
        if not self._report.failed:
            self._report.notes.append(await self._publish_work(self._context, wish))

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
        if self._runner.traits(self._agent).commands_only:
            return None
        text = "The owner's newer edits conflict with yours. Resolve these, dropping neither side:"
        return replace(request, kind="work", text="\n".join((text, *synced.conflicts)))

    async def _converse(self, request: Request) -> None:
        traits = self._runner.traits(self._agent)
        if not traits.gated:  # its writes cannot be seen coming
            await self._context.claim_folder()
        session = await self._session()
        first = self._task.resume is None
        prompt = await self._prompts.build(request, self._runtime, traits, first=first)
        await self._send(session, prompt)
        if not (traits.commands_only and self._report.failed):
            return
        # The agent was given the reason in English.
        if denial := self._context.last_denial:
            self._report.notes[-1] = phrase("The command was not run: {reason}", reason=denial)
        elif self._context.to_publish:
            self._report.failed = False
            self._report.notes[-1] = phrase(
                "The bridge does the publishing, in that command's place."
            )

    async def _send(self, session: Session, prompt: Prompt) -> None:
        self._active.timer.prompted()
        self._active.session = session
        answer = Answer()
        try:
            async with aclosing(session.turn(prompt)) as events:
                async for event in events:
                    self._take(event, answer)
        except Exception as error:
            await self._runtime.end_sessions()
            if not isinstance(error, Problem) or self._agent == "shell":
                raise
            raise Problem(
                phrase(
                    "{reason}\nYour next message starts the agent again. If this repeats, the "
                    "owner can run `imbridge doctor`.",
                    reason=error.reason,
                )
            ) from error
        finally:
            self._active.session = None
            self._active.timer.answered()
            if not answer.is_finished and not self._runner.traits(self._agent).commands_only:
                self._report.answer = answer.whole  # as far as it got
        if prompt.mode != "compact":
            await self._keep(answer)
        if self._runtime.isolated and self._agent != "shell":
            self._report.answer, proposed = split_proposal(self._report.answer)
            self._report.commit_message = self._report.commit_message or proposed

    async def _keep(self, answer: Answer) -> None:
        report, context = self._report, self._context
        report.nothing_to_report = context.request.quiet and answer.reports_nothing
        if report.nothing_to_report:
            report.answer = ""
        elif not (report.whole_answer or report.failed or context.stopped):
            report.notes.append(
                phrase("The agent ended its turn without an answer. Ask it again, or say `new`.")
            )
        elif abridged := answer.abridged:
            with suppress(Problem, OSError):  # the whole is posted instead
                file = File(_ALL_MESSAGES, answer.whole.encode(errors="replace"))
                await context.outbox.send_file(context.request, file)
                report.answer = abridged
                report.notes.append(
                    phrase("Its remarks along the way are in `{name}`.", name=file.name)
                )

    async def _session(self) -> Session:
        task, runtime = self._task, self._runtime
        if self._agent != task.agent:
            return await runtime.session(self._agent, None, None)
        try:
            return await runtime.session(task.agent, task.model, task.resume, task.effort)
        except SessionGone:
            self._context.tell(
                phrase("The earlier session is gone, so the agent starts without that context.")
            )
            self._keep_resume(None)
            return await runtime.session(task.agent, task.model, None, task.effort)

    def _take(self, event: agent.Event, answer: Answer) -> None:
        if not isinstance(event, agent.Resumable):
            self._active.timer.sign_of_life()
        self._record(event)
        match event:
            case agent.Resumable(token):
                self._keep_resume(token)
            case agent.Said(text):
                self._progress.add_text(answer.add(text))
            case agent.Planned(steps):
                self._progress.plan = steps
            case agent.CallEnded():
                self._calls.call_ended(event)
            case agent.Notice(text):
                self._context.tell(text)
            case agent.Finished(_, usage, interrupted, problem):
                answer.finish(event)
                self._report.answer = answer.whole
                self._report.spend(usage)
                if event.login_refused or not (problem or interrupted):
                    self._runtime.login_answered(self._agent, refused=event.login_refused)
                if problem and not self._active.stop.done():
                    self._report.fail(problem)

    def _record(self, event: agent.Event) -> None:
        transcript = self._context.transcript
        match event:
            case agent.Said(text):
                transcript.saying(text, is_output=self._agent == "shell")
            case agent.Planned(steps):
                transcript.planned(steps)
            case agent.Finished(answer):
                transcript.answered(answer)

    def _keep_resume(self, token: str | None) -> None:
        if token == self._task.resume:
            return
        self._task = replace(self._task, resume=token)
        with suppress(StoreError):  # the agent in memory still has the context
            if stored := self._tasks.get(self._task.id):  # `model NAME` may have changed it since
                self._tasks.save(replace(stored, resume=token))
