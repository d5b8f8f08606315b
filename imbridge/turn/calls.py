"""What an agent can ask of the bridge during a turn."""

import shlex
import time
from contextlib import suppress
from dataclasses import astuple, replace
from datetime import timedelta
from functools import partial

from imbridge.approvals.request import ApprovalRequest
from imbridge.audit import AuditError
from imbridge.common.codes import unique_id
from imbridge.common.values import Request, shortened
from imbridge.delivery.compose import Markdown
from imbridge.gate.gate import Denied, refusal
from imbridge.gate.grants import host_grant
from imbridge.ports import teammate
from imbridge.ports.agent import Question
from imbridge.ports.calls import Decision, Read, Run, ToolCall
from imbridge.ports.chat import Person, Quote
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.risk import Assessment, Effect, Risk
from imbridge.ports.runner import TaskRuntime
from imbridge.tasks.admission import NEW, submit
from imbridge.tasks.schedules import add_schedule, due_time, next_run
from imbridge.tasks.services import Services
from imbridge.turn.context import TurnCaller
from imbridge.turn.progress import Progress
from imbridge.turn.prompt import as_quote, quoted, thread_history

_ACTS_PER_MINUTE = 30
_LARGEST_FILE = 50 * 10**6
_REMEMBERED_TURNS = 20
_UNATTENDED_TURNS = 10  # beyond these, a chain of wake-ups is a recurring job by another name


class Host:
    """Implements `TurnHost`."""

    def __init__(
        self, services: Services, caller: TurnCaller, runtime: TaskRuntime, progress: Progress
    ) -> None:
        self._services = services
        self._caller = caller
        self._runtime = runtime
        self._progress = progress
        self._request = caller.request
        self._outbox = services.outboxes[caller.request.address.chat]
        self._first_level = self._level  # which the turn's sandbox was made for
        self._own_command: list[str] = []  # the runner's latest, until the agent makes a call

    async def decide(self, call: ToolCall) -> Decision:
        self._own_command = []
        try:
            assessment = (await self._caller.admit_call(call)).assessment
        except Denied as denial:
            return Decision(False, str(denial))
        step = f"{call.tool}: {self._outbox.composer.text(assessment.shown[:8000])}"
        self._progress.steps[call.id] = step.partition("\n")[0]
        return Decision(True)

    async def ask(self, question: Question) -> str | None:
        approval = ApprovalRequest(unique_id(), "question", self._request, question.text)
        several = (phrase("To choose several, reply with their numbers."),) * question.multiple
        outcome = await self._caller.consult(
            replace(approval, options=question.options, notes=several)
        )
        return outcome.text if outcome.ending == "answered" else None

    async def review_plan(self, plan: str) -> Decision:
        note = phrase("Risky calls will still need their own approval.")
        approval = ApprovalRequest(unique_id(), "plan", self._request, plan, notes=(note,))
        outcome = await self._caller.consult(approval)
        return Decision(True) if outcome.approved else Decision(False, str(refusal(outcome)))

    async def admit_host(self, host: str) -> bool:
        reason = phrase("lets this task reach `{host}`, which is not listed", host=host)
        effect = Effect(Risk.RISKY, reason, host=host, grant=host_grant(host))
        commands = [f"$ {each}" for each in self._caller.commands_running or self._own_command]
        idle = phrase("No command is running. A process in the background, or the agent, asks.")
        shown = "\n".join([host, *(commands or [self._outbox.composer.text(idle)])])
        try:
            await self._caller.admit_deed("Network", shown, effect)
        except Denied:
            return False
        return True

    @property
    def runs_project_code(self) -> bool:
        caller, level = self._caller, self._level
        free = level == "trusted" or level == self._first_level == "contained"
        return free and not caller.no_sandbox and not caller.stopped

    @property
    def _level(self) -> str | None:
        project = self._services.config.now.projects.get(self._caller.task.project)
        return project.level if project else None

    async def permit(self, call: ToolCall, *, as_project_code: bool = False) -> None:
        async def assess() -> Assessment:
            assessment = await self._runtime.assess(call)
            return _as_project_code(assessment) if as_project_code else assessment

        await self._caller.admit(assess)
        self._own_command = [call.action.command] if isinstance(call.action, Run) else []

    def tell(self, news: Phrase, output: str = "") -> None:
        self._caller.tell(news, output)

    async def act(self, act: teammate.Act) -> str:
        self._audit(act)
        match act:
            case teammate.PostUpdate(text):
                self._outbox.send(self._request.address, Markdown(text), task=self._request.task)
                return "Posted."
            case teammate.SendFile(path):
                return await self._send_file(path)
            case teammate.ReadThread():
                return await self._thread()
            case teammate.AskPerson(text, options):
                return await self.ask(Question(text, options)) or "Nobody answered."
            case teammate.StartSubtask():
                return self._subtask(act)
            case teammate.WakeUp():
                return await self._wake_up(act)
            case teammate.Recur():
                return await self._recur(act)

    def _audit(self, act: teammate.Act) -> None:
        task, person = self._request.task, self._request.member.id
        if not self._services.per_minute.allows(f"act {task}", _ACTS_PER_MINUTE):
            raise Problem(phrase("A task can act {count} times a minute.", count=_ACTS_PER_MINUTE))
        given = [str(value) for value in astuple(act)[:-1] if value]
        try:
            self._services.audit.append("act", task=task, person=person, act=act.kind, input=given)
        except AuditError as error:
            raise Problem(phrase("The audit log cannot be written, so this was denied.")) from error

    async def _send_file(self, path: str) -> str:
        runtime = self._runtime
        limit = min(_LARGEST_FILE, self._outbox.chat.abilities.upload_limit)
        # Nobody is asked about what could never be sent.
        if not (await runtime.read_file(path, limit)).content:
            raise Problem(phrase("`{path}` is empty.", path=path))
        call = ToolCall(unique_id(), "send-file", Read((path,)), runtime.folder)
        await self._caller.admit(partial(runtime.assess, call))
        await self._outbox.send_file(self._request, await runtime.read_file(path, limit))
        return "Sent."

    async def _thread(self) -> str:
        services, request = self._services, self._request
        quotes = [*await thread_history(services, request, None)]
        if not quotes:  # most platforms let a bot read nothing but what it was sent
            for each, answer in services.store.inbox.conversation(request.task, _REMEMBERED_TURNS):
                quotes += (*each.quotes, as_quote(each))
                quotes += [Quote(Person(""), answer, from_bridge=True)] if answer else []
        return "\n".join(quoted(services, request.address.chat, quotes))

    def _subtask(self, act: teammate.StartSubtask) -> str:
        services, parent, asked = self._services, self._caller.task, self._request
        project = services.access.require(asked.member, asked.address, parent)
        agent, agents = act.agent or parent.agent, (project.agent, *project.agents)
        if agent not in agents:
            raise Problem(
                phrase("The agents for this project are: {names}.", names=", ".join(agents))
            )
        if parent.depth >= (depth := services.config.now.limits.subtask_depth):
            raise Problem(phrase("Subtasks can be at most {depth} deep.", depth=depth))
        model = parent.model if agent == parent.agent else None
        task = replace(parent, id=NEW, agent=agent, model=model, title=act.text, resume=None)
        task = replace(task, parent=parent.id, depth=parent.depth + 1)
        request = Request(unique_id(), NEW, asked.member, asked.address, act.text, origin="agent")
        started = submit(services, task, request).task
        title = shortened(self._outbox.composer.text(act.text), 200)
        news = phrase("Started subtask `{task}`: {text}", task=started, text=title)
        self._outbox.send(asked.address, news, task=started)
        return f"Started subtask {started}. It answers in the chat; do not wait for it."

    async def _wake_up(self, act: teammate.WakeUp) -> str:
        turns = self._services.store.inbox.conversation(self._request.task, _UNATTENDED_TURNS)
        if sum(request.origin != "person" for request, _ in turns) == _UNATTENDED_TURNS:
            reason = phrase(
                "wakes a task that has run {count} times with no word from anyone",
                count=_UNATTENDED_TURNS,
            )
            shown = f"{timedelta(seconds=act.seconds)}\n{act.text}"
            await self._caller.admit_deed("Wake-up", shown, Effect(Risk.UNKNOWN, reason))
        schedule = add_schedule(self._services, self._request, act.text, time.time() + act.seconds)
        self._caller.tell(
            phrase(
                "This task wakes up at {time}. `cancel {id}` cancels that.",
                time=due_time(schedule),
                id=schedule.id,
            )
        )
        return f"You will be woken at {due_time(schedule)}. End your turn now."

    async def _recur(self, act: teammate.Recur) -> str:
        next_run(act.cron, act.zone)
        effect = Effect(Risk.UNKNOWN, phrase("sets up a job that runs again and again"))
        await self._caller.admit_deed("Schedule", f"{act.cron} ({act.zone})\n{act.text}", effect)
        due = next_run(act.cron, act.zone)
        schedule = add_schedule(self._services, self._request, act.text, due, act.cron, act.zone)
        self._caller.tell(
            phrase(
                "The job first runs at {time}. `cancel {id}` ends it.",
                time=due_time(schedule),
                id=schedule.id,
            )
        )
        return f"Scheduled as {schedule.id}. Its first run is at {due_time(schedule)}."


def _as_project_code(assessment: Assessment) -> Assessment:
    """The owner chose this command, so all that is in doubt is what the agent has made it run."""
    if assessment.only_reads:
        return assessment
    argv: tuple[str, ...] = (assessment.shown,)
    with suppress(ValueError):
        argv = tuple(shlex.split(assessment.shown))
    reason = phrase(
        "is run by git on the task's files, and the task's edits could change what it does"
    )
    effect = Effect(Risk.LOCAL, reason, argv, grant=assessment.shown, runs_code=True)
    return replace(assessment, effects=(effect,))
