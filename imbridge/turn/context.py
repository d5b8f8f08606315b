"""A turn at the gate: its calls, and its waits for people and for other tasks."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath

from imbridge.approvals.request import ApprovalRequest, ApprovalResult
from imbridge.common.values import Task
from imbridge.gate.gate import Authorization, Denied
from imbridge.ports.agent import CallEnded
from imbridge.ports.calls import ToolCall
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.risk import Assessment, Effect, Risk
from imbridge.ports.runner import TaskRuntime
from imbridge.ports.text import Code
from imbridge.tasks.active import ActiveTurn
from imbridge.tasks.servers import port_holders, wanted_ports
from imbridge.tasks.services import Services


@dataclass(frozen=True, slots=True)
class _Released:
    release: Authorization
    at: float


class TurnCaller:
    """Implements the gate's `Caller`."""

    def __init__(
        self, services: Services, running: ActiveTurn, task: Task, runtime: TaskRuntime
    ) -> None:
        self.request = running.request
        self.task = task
        self.no_sandbox = runtime.no_sandbox
        self.changed_files: set[str] = set()
        self.last_denial: Phrase | None = None
        self._services = services
        self._running = running
        self._runtime = runtime
        self._released: dict[str, _Released] = {}
        self._told: set[Phrase] = set()
        self._writer: asyncio.Lock | None = None
        self._one_claim = asyncio.Lock()
        self._over = False

    @property
    def stopped(self) -> bool:
        return self._over or self._running.stop.done()

    @property
    def commands_running(self) -> list[str]:
        assessments = (each.release.assessment for each in self._released.values())
        return [each.shown for each in assessments if each.syntax == "bash"]

    def where(self, folder: str) -> Phrase | str:
        # A copy's path is long, and tells an approver nothing.
        if self._runtime.isolated and not PurePath(folder).is_absolute():
            inside = PurePath(self.task.project, folder)
            return phrase("{folder}, in the task's own copy", folder=inside)
        return str(PurePath(self._runtime.folder, folder))

    def tell(self, news: Phrase, output: str = "") -> None:
        """At most once in a turn, however often the agent runs into it."""
        if news not in self._told:
            self._told.add(news)
            outbox = self._services.outboxes[self.request.address.chat]
            outbox.send(
                self.request.address, news, *[Code(output)] * bool(output), task=self.task.id
            )

    async def admit_call(self, call: ToolCall) -> Authorization:
        clock = self._running.timer
        clock.sign_of_life()
        release = await self.admit(partial(self._runtime.assess, call))
        self._released[call.id] = _Released(release, time.monotonic())
        clock.calls_running = len(self._released)
        return release

    async def admit_deed(self, tool: str, shown: str, effect: Effect) -> None:
        """For what is no tool call, yet needs approval like one."""

        async def assess() -> Assessment:
            return Assessment(tool, (effect,), shown, "", fingerprint="")

        await self.admit(assess)

    async def admit(self, assess: Callable[[], Awaitable[Assessment]]) -> Authorization:
        try:
            return await self._services.gate.admit(self, assess)
        except Denied as denial:
            self.last_denial = denial.reason
            if denial.by_fault:
                self.tell(phrase("A call was not run. {reason}", reason=denial.reason))
            raise

    def call_ended(self, event: CallEnded) -> None:
        self._runtime.call_ended(event.call_id)
        if released := self._released.pop(event.call_id, None):
            self._running.timer.calls_running = len(self._released)
            self._record_outcome(released, event.ok)
            assessment = released.release.assessment
            if event.ok:
                edits = (effect for effect in assessment.effects if effect.risk is Risk.EDIT)
                self.changed_files.update(edit.path for edit in edits if edit.path)
            elif explanation := self._runtime.explain(event.output, assessment.shown):
                self.tell(explanation)
            # Also after a success: a server's complaint is often read from its log.
            if (ports := wanted_ports(event.output, assessment.shown)) is not None:
                self._services.jobs.start(self._name_holders(ports))

    async def _name_holders(self, ports: set[int]) -> None:
        for news in await port_holders(self._services.runner, self.task.id, ports):
            self.tell(news)

    async def consult(self, approval: ApprovalRequest) -> ApprovalResult:
        if self.stopped:
            return ApprovalResult("withdrawn")
        with self._running.release_slot():
            return await self._services.approvals.request(
                replace(approval, project=self.task.project)
            )

    async def clear_way(self, assessment: Assessment) -> bool:
        # A deed has no workspace, and touches none.
        writes = bool(assessment.workspace) and not assessment.only_reads
        waited = await self.claim_folder() if writes else False
        unpaused = self._services.queue.unpaused
        if unpaused.is_set():
            return waited
        self.tell(phrase("The bridge is paused. This task goes on once it is resumed."))
        with self._running.release_slot():
            await unpaused.wait()
        return True

    async def claim_folder(self) -> bool:
        """In place, only one task at a time may write. True if that meant waiting."""
        if self._runtime.isolated:
            return False
        waited = self._one_claim.locked()
        async with self._one_claim:
            if self._writer is None:
                writer = self._services.writers[self._runtime.folder]
                if writer.locked():
                    waited = True
                    self.tell(phrase("Waiting for another task that is changing this folder."))
                    with self._running.release_slot():
                        await writer.acquire()
                else:
                    await writer.acquire()
                self._writer = writer
                if self._over:
                    self.finish()
        return waited

    def finish(self) -> None:
        self._over = True
        self._services.approvals.withdraw(self.task.id)
        if self._writer:
            self._writer.release()
            self._writer = None
        while self._released:
            self._record_outcome(self._released.popitem()[1], None)

    def _record_outcome(self, released: _Released, ok: bool | None) -> None:
        seconds = round(time.monotonic() - released.at, 3)
        self._services.note(
            "outcome", task=self.task.id, call=released.release.id, ok=ok, seconds=seconds
        )
