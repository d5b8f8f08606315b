"""A turn's exchanges with its agent: prompts go in, and events become progress and the answer."""

from contextlib import aclosing, suppress
from dataclasses import replace

from imbridge.ports import agent
from imbridge.ports.agent import Prompt, Session, SessionGone, Traits
from imbridge.ports.chat import File
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import Runner
from imbridge.store import StoreError
from imbridge.store.tasks import Tasks
from imbridge.turn.answer import Answer
from imbridge.turn.calls import TurnCalls
from imbridge.turn.commits import split_proposal
from imbridge.turn.context import TurnContext
from imbridge.turn.progress import Progress
from imbridge.turn.report import TurnReport
from imbridge.turn.thoughts import without_thoughts

_ALL_MESSAGES = "messages.md"
_LONGEST, _START = 250_000, 2000  # characters


class Conversation:
    """Finds the task's session, prompts it, and keeps what comes back."""

    def __init__(
        self,
        tasks: Tasks,
        runner: Runner,
        context: TurnContext,
        calls: TurnCalls,
        report: TurnReport,
        progress: Progress,
    ) -> None:
        self.agent = "shell" if context.request.kind == "shell" else context.task.agent
        self._tasks = tasks
        self._runner = runner
        self._context = context
        self._calls = calls
        self._report = report
        self._progress = progress
        self._active, self._task, self._runtime = context.active, context.task, context.runtime

    @property
    def traits(self) -> Traits:
        return self._runtime.traits(self.agent) or self._runner.traits(self.agent)

    @property
    def is_new(self) -> bool:
        return self._task.resume is None

    async def send(self, session: Session, prompt: Prompt) -> None:
        self._active.timer.prompted()
        self._active.session = session
        answer = Answer()
        try:
            async with aclosing(session.turn(prompt)) as events:
                async for event in events:
                    self._take(event, answer)
        except Exception as error:
            await self._runtime.end_sessions()
            if not isinstance(error, Problem) or self.agent == "shell" or self._context.stopped:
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
            if not answer.is_finished and not self.traits.commands_only:
                self._report.answer = answer.whole  # as far as it got
        if prompt.mode != "compact":
            await self._keep(answer)
        if self._runtime.isolated and self.agent != "shell":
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
        elif len(answer.whole) > _LONGEST and not context.outbox.chat.abilities.any_length:
            await self._send_as_file(answer.whole)
        elif abridged := answer.abridged:
            with suppress(Problem, OSError):  # the whole is posted instead
                file = File(_ALL_MESSAGES, answer.whole.encode(errors="replace"))
                await context.outbox.send_file(context.request, file)
                report.answer = abridged
                report.notes.append(
                    phrase("Its remarks along the way are in `{name}`.", name=file.name)
                )

    async def _send_as_file(self, whole: str) -> None:
        """A file is masked in a thread. An answer is masked on the event loop."""
        report, outbox = self._report, self._context.outbox
        file = File("answer.md", whole.encode(errors="replace"))
        with suppress(Problem, OSError):  # the outbox does what it can with the whole instead
            await outbox.send_file(self._context.request, file)
            start = outbox.composer.settled(whole[:_START])
            report.answer = f"{start} …"
            report.notes.append(phrase("The whole answer is in `{name}`.", name=file.name))

    async def session(self) -> Session:
        task, runtime = self._task, self._runtime
        if self.agent != task.agent:
            return await runtime.session(self.agent, None, None)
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
        transcript = self._context.transcript
        match event:
            case agent.Resumable(token):
                self._keep_resume(token)
            case agent.Said(text):
                shown = text if self.agent == "shell" else answer.add(text)
                self._progress.add_text(shown)
                transcript.saying(shown, is_output=self.agent == "shell")
            case agent.Planned(steps):
                self._progress.plan = steps
                transcript.planned(steps)
            case agent.CallEnded():
                self._calls.call_ended(event)
            case agent.Notice(text):
                self._context.tell(text)
            case agent.Finished(_, usage, interrupted, problem):
                answer.finish(event)
                transcript.answered(without_thoughts(event.answer))
                self._report.answer = answer.whole
                self._report.spend(usage)
                if event.login_refused or not (problem or interrupted):
                    self._runtime.login_answered(self.agent, refused=event.login_refused)
                if problem and not self._active.stop.done():
                    self._report.fail(problem)

    def _keep_resume(self, token: str | None) -> None:
        if token == self._task.resume:
            return
        self._task = replace(self._task, resume=token)
        with suppress(StoreError):  # the agent in memory still has the context
            if stored := self._tasks.get(self._task.id):  # `model NAME` may have changed it since
                self._tasks.save(replace(stored, resume=token))
