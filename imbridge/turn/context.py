"""What the parts of one turn share, and what the gate needs to know about it."""

import asyncio
from contextlib import AbstractContextManager
from pathlib import PurePath

from imbridge.approvals.request import ApprovalRequest, ApprovalResult
from imbridge.common.values import Task
from imbridge.delivery.outbox import Outbox
from imbridge.gate.gate import Authorization, Denied
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.publishing import Publish
from imbridge.ports.risk import Assessment
from imbridge.ports.runner import TaskRuntime
from imbridge.ports.text import Code
from imbridge.turn.active import ActiveTurn


class TurnContext:
    """Implements the gate's `CallContext`."""

    def __init__(
        self,
        active: ActiveTurn,
        task: Task,
        runtime: TaskRuntime,
        outbox: Outbox,
        unpaused: asyncio.Event,
        folder_lock: asyncio.Lock | None,
    ) -> None:
        """`folder_lock` is shared by all tasks that work in the same folder. A copy has none."""
        self.active = active
        self.request = active.request
        self.task = task
        self.runtime = runtime
        self.outbox = outbox
        self.transcript = active.transcript
        self.no_sandbox = runtime.no_sandbox
        self.machine = runtime.machine
        self.last_denial: Phrase | None = None
        self.to_publish: Publish | None = None  # once the turn has ended
        self._unpaused = unpaused
        self._folder_lock = folder_lock
        self._holds_folder = False
        self._one_claim = asyncio.Lock()
        self._told: set[Phrase] = set()
        self._over = False

    @property
    def stopped(self) -> bool:
        return self._over or self.active.stop.done()

    def where(self, folder: str) -> Phrase | str:
        # A copy's path is long, and tells an approver nothing.
        if self.runtime.isolated and not PurePath(folder).is_absolute():
            return str(PurePath(self.task.project, folder))
        return str(PurePath(self.runtime.folder, folder))

    def tell(self, news: Phrase, output: str = "") -> None:
        """At most once in a turn, however often the agent runs into it."""
        if news not in self._told:
            self._told.add(news)
            pieces = (news, Code(output)) if output else (news,)
            self.outbox.send(self.request.address, *pieces, task=self.task.id)
            self.transcript.told(pieces)

    def judged(self, call: Authorization, verdict: str) -> None:
        self.transcript.called(call.id, call.assessment, verdict)

    def asking(self, approval: ApprovalRequest) -> None:
        self.transcript.proposed(approval)

    def decided(self, approval: ApprovalRequest, result: ApprovalResult) -> None:
        self.transcript.decided(approval, result)

    def denied(self, denial: Denied) -> None:
        self.last_denial = denial.reason
        if denial.by_fault:
            self.tell(phrase("A call was not run. {reason}", reason=denial.reason))

    def release_slot(self) -> AbstractContextManager[None]:
        return self.active.release_slot()

    async def wait_until_runnable(self, assessment: Assessment) -> bool:
        # An action that is no tool call does not use the workspace.
        writes = bool(assessment.workspace) and not assessment.only_reads
        waited = await self.claim_folder() if writes else False
        return await self.wait_out_pause() or waited

    async def wait_out_pause(self) -> bool:
        """True if that meant waiting."""
        if self._unpaused.is_set():
            return False
        self.tell(phrase("The bridge is paused. This task goes on once it is resumed."))
        with self.release_slot():
            await self._unpaused.wait()
        return True

    async def claim_folder(self) -> bool:
        """In place, only one task at a time may write. True if that meant waiting."""
        if (lock := self._folder_lock) is None:
            return False
        waited = self._one_claim.locked()
        async with self._one_claim:
            if not self._holds_folder:
                if lock.locked():
                    waited = True
                    self.tell(phrase("Waiting for another task that is changing this folder."))
                    with self.release_slot():
                        await lock.acquire()
                else:
                    await lock.acquire()
                self._holds_folder = True
                if self._over:
                    self.finish()
        return waited

    def finish(self) -> None:
        self._over = True
        if self._folder_lock and self._holds_folder:
            self._folder_lock.release()
            self._holds_folder = False
