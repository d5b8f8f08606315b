"""One turn of an agent in a task's workspace."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from imbridge.approvals.approvals import Approvals
from imbridge.common.values import Request
from imbridge.config.live import LiveConfig
from imbridge.ports.agent import Prompt
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Publish
from imbridge.ports.runner import Runner
from imbridge.ports.work import Checked
from imbridge.store.tasks import Tasks
from imbridge.turn.active import Stop
from imbridge.turn.calls import TurnCalls
from imbridge.turn.checks import Checks, for_the_agent
from imbridge.turn.commits import labels_for
from imbridge.turn.context import TurnContext
from imbridge.turn.conversation import Conversation
from imbridge.turn.progress import Progress
from imbridge.turn.prompt import PromptBuilder
from imbridge.turn.report import TurnReport, listed
from imbridge.util.background import cancel

PublishWork = Callable[[TurnContext, Publish], Awaitable[Phrase]]


class Turn:
    """Does what was asked, watches the time limits, and delivers the work."""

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
        self._approvals = approvals
        self._prompts = prompts
        self._checks = checks
        self._publish_work = publish
        self._context = context
        self._calls = calls
        self._report = report
        self._progress = progress
        self._active, self._task, self._runtime = context.active, context.task, context.runtime
        self._conversation = Conversation(tasks, runner, context, calls, report, progress)

    async def run(self) -> None:
        try:
            await self._supervised(self._work())
            self._report.changed_files = self._calls.changed_files
            self._tell_if_planning_ended()
            if self._runtime.isolated and not self._active.request.publish:
                self._approvals.withdraw(self._task.id)
                if not self._runtime.untouched:
                    await self._deliver_in_time()
            if not self._report.stop:
                self._report.to_publish = self._context.to_publish
            if not self._report.is_silent:
                self._report.notes += self._calls.remarks
        finally:
            self._context.finish()
            self._approvals.withdraw(self._task.id)
            self._calls.finish()

    def _tell_if_planning_ended(self) -> None:
        if self._active.request.kind == "plan" and not self._calls.plan_accepted:
            self._report.notes.append(
                phrase(
                    "Planning ends here: after your next message, the agent may edit files. To go "
                    "on planning, start that message with `plan:`."
                )
            )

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
        if self._task.base and self._report.is_first and not self._report.start:
            self._report.notes.append(phrase("`base REF: TEXT` or `new` starts another task."))

    def _name_start(self) -> None:
        if self._report.is_first and (base := self._runtime.started_from):
            self._report.start = self._progress.start = phrase(
                "Started in `{project}`, from {base}.", project=self._task.project, base=base
            )

    async def _check_and_retry(self) -> None:
        """Before the work is committed, so that it and its fixes make one commit."""
        project, report = self._task.project, self._report
        retries = 0 if self._conversation.agent == "shell" else self._checks.retries(project)
        edits = 0
        while (command := self._checks.command(self._task)) and await self._needs_check(edits):
            edits = self._calls.edits
            self._progress.steps["check"] = command
            # This stands if the check is cut short.
            report.checked = Checked(command, "not run", phrase("The task was stopped."))
            checked = report.checked = await self._checks.run(self._context)
            del self._progress.steps["check"]
            if not (retries and checked and checked.outcome == "failed") or report.failed:
                return
            retries -= 1
            report.keep_answer()
            session = await self._conversation.session()
            await self._conversation.send(session, Prompt(for_the_agent(checked)))

    async def _needs_check(self, edits_checked: int) -> bool:
        if self._context.stopped or self._runtime.untouched:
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
            notes.append(phrase("The task is up to date."))
            return None
        notes.append(
            phrase("There were conflicts in: {files}", files=listed(list(synced.conflicts)))
        )
        if self._conversation.traits.commands_only:
            return None
        text = "Newer changes conflict with yours. Resolve these, dropping neither side:"
        return replace(request, kind="work", text="\n".join((text, *synced.conflicts)))

    async def _converse(self, request: Request) -> None:
        traits = self._conversation.traits
        if not traits.gated:  # its writes cannot be seen coming
            await self._context.claim_folder()
        session = await self._conversation.session()
        first = self._conversation.is_new
        prompt = await self._prompts.build(request, self._context, traits, first=first)
        await self._conversation.send(session, prompt)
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
