"""The agent's side of a turn: its tool calls go to the gate, and its questions to people."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from imbridge.approvals.request import ApprovalRequest
from imbridge.audit import AuditLog
from imbridge.common.codes import unique_id
from imbridge.config.live import LiveConfig
from imbridge.gate.gate import Authorization, CardExtras, Denied, Gate, Publishes, refusal
from imbridge.gate.grants import host_grant
from imbridge.ports import teammate
from imbridge.ports.agent import CallEnded, Question
from imbridge.ports.calls import Decision, Run, ToolCall
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.risk import Assessment, Effect, Risk
from imbridge.ports.runner import Runner
from imbridge.turn.context import TurnContext
from imbridge.turn.progress import Progress
from imbridge.turn.servers import port_holders, wanted_ports
from imbridge.util.background import Background
from imbridge.util.clock import monotonic

_REST_NOT_RUN = phrase(
    "The bridge does the publishing. Anything else on that line has to be run by itself."
)


class Tools(Protocol):
    """What an agent can do through `imbridge-chat`. Some of it starts other tasks."""

    async def act(self, turn: TurnContext, act: teammate.Act) -> str: ...

    async def ask(self, turn: TurnContext, question: Question) -> str | None: ...


@dataclass(frozen=True, slots=True)
class _RunningCall:
    authorization: Authorization
    since: float


class TurnCalls:
    """Implements `TurnHost`, and keeps track of the calls that are running."""

    def __init__(
        self,
        config: LiveConfig,
        audit: AuditLog,
        gate: Gate,
        tools: Tools,
        runner: Runner,
        jobs: Background,
        turn: TurnContext,
        progress: Progress,
    ) -> None:
        self.changed_files: set[str] = set()
        self.edits = 0  # how many calls were seen to change or delete files
        self.plan_accepted = False
        self.remarks: list[Phrase] = []  # kept for the answer of a quiet run, if it has one
        self._config = config
        self._audit = audit
        self._gate = gate
        self._tools = tools
        self._runner = runner
        self._jobs = jobs
        self._turn = turn
        self._progress = progress
        self._running: dict[str, _RunningCall] = {}
        self._first_level = self._level  # which the turn's sandbox was made for
        self._own_command: list[str] = []  # the runner's latest, until the agent makes a call

    async def decide(self, call: ToolCall) -> Decision:
        turn, self._own_command = self._turn, []
        turn.active.timer.sign_of_life()
        try:
            assess = partial(turn.runtime.assess, call)
            authorization = await self._gate.authorize(turn, assess, CardExtras(call.description))
        except Publishes as publishing:
            return Decision(False, await self._publish_instead(publishing))
        except Denied as denial:
            return Decision(False, str(denial))
        self._running[call.id] = _RunningCall(authorization, monotonic())
        turn.active.timer.calls_running = len(self._running)
        step = f"{call.tool}: {turn.outbox.composer.text(authorization.assessment.shown[:8000])}"
        self._progress.steps[call.id] = step.partition("\n")[0]
        return Decision(True)

    def call_ended(self, event: CallEnded) -> None:
        turn = self._turn
        self._progress.steps.pop(event.call_id, None)
        turn.runtime.call_ended(event.call_id)
        if not (call := self._running.pop(event.call_id, None)):
            return
        turn.active.timer.calls_running = len(self._running)
        self._record_outcome(call, event.ok)
        turn.transcript.returned(call.authorization.id, event.ok, event.output)
        assessment = call.authorization.assessment
        self.edits += any(each.risk is Risk.EDIT or each.deletes for each in assessment.effects)
        if event.ok:
            edits = (effect for effect in assessment.effects if effect.risk is Risk.EDIT)
            self.changed_files.update(edit.path for edit in edits if edit.path)
        elif explanation := turn.runtime.explain(event.output, assessment.shown):
            turn.tell(explanation)
        # Also after a success: a server's complaint is often read from its log.
        if (ports := wanted_ports(event.output, assessment.shown)) is not None:
            self._jobs.start(self._name_port_holders(ports))

    def finish(self) -> None:
        """Record that the outcome of each call that is still running is unknown."""
        while self._running:
            self._record_outcome(self._running.popitem()[1], None)

    async def ask(self, question: Question) -> str | None:
        return await self._tools.ask(self._turn, question)

    async def act(self, act: teammate.Act) -> str:
        return await self._tools.act(self._turn, act)

    def tell(self, news: Phrase, output: str = "") -> None:
        self._turn.tell(news, output)

    def remark(self, news: Phrase) -> None:
        if self._turn.request.quiet:
            self.remarks.append(news)
        else:
            self.tell(news)

    async def review_plan(self, plan: str) -> Decision:
        note = phrase("Risky calls will still need their own approval.")
        approval = ApprovalRequest(unique_id(), "plan", self._turn.request, plan, notes=(note,))
        result = await self._gate.ask_people(self._turn, approval)
        self.plan_accepted = result.approved
        return Decision(True) if result.approved else Decision(False, str(refusal(result)))

    async def admit_host(self, host: str) -> bool:
        reason = phrase("lets this task reach `{host}`, which is not listed", host=host)
        effect = Effect(Risk.RISKY, reason, host=host, grant=host_grant(host))
        calls = (call.authorization.assessment for call in self._running.values())
        commands = [call.shown for call in calls if call.syntax == "bash"] or self._own_command
        idle = phrase("No command is running. A background process or the agent wants this host.")
        lines = [f"$ {each}" for each in commands] or [self._turn.outbox.composer.text(idle)]
        try:
            await self._gate.authorize_action(
                self._turn, "Network", "\n".join([host, *lines]), effect
            )
        except Denied:
            return False
        return True

    async def permit(self, call: ToolCall, *, as_project_code: bool = False) -> None:
        async def assess() -> Assessment:
            assessment = await self._turn.runtime.assess(call)
            return _as_project_code(assessment) if as_project_code else assessment

        await self._gate.authorize(self._turn, assess)
        self._own_command = [call.action.command] if isinstance(call.action, Run) else []

    async def still_allows(self) -> bool:
        await self._turn.wait_out_pause()
        return not self._turn.stopped

    @property
    def runs_project_code(self) -> bool:
        level = self._level
        free = level == "trusted" or level == self._first_level == "contained"
        return free and not self._turn.no_sandbox and not self._turn.stopped

    @property
    def _level(self) -> str | None:
        project = self._config.project_of(self._turn.task.id, self._turn.task.project)
        return project.level if project else None

    async def _publish_instead(self, publishing: Publishes) -> str:
        try:
            noted = await self.act(publishing.wish)
        except Problem as problem:
            self._turn.last_denial = problem.reason
            return str(problem)
        self._turn.last_denial = _REST_NOT_RUN if publishing.does_more else None
        return f"{_REST_NOT_RUN} {noted}"

    async def _name_port_holders(self, ports: set[int]) -> None:
        for news in await port_holders(self._runner, self._turn.task.id, ports):
            self._turn.tell(news)

    def _record_outcome(self, call: _RunningCall, ok: bool | None) -> None:
        seconds, task = round(monotonic() - call.since, 3), self._turn.task.id
        self._audit.try_append(
            "outcome", task=task, call=call.authorization.id, ok=ok, seconds=seconds
        )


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
