"""Stop and pause work: on request, or because someone has lost their rights."""

from collections.abc import Mapping, Sequence

from imbridge.approvals.approvals import Approvals
from imbridge.audit import AuditLog
from imbridge.common.values import Member, Request
from imbridge.delivery.outbox import Outbox
from imbridge.gate.grants import Grants
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.runner import Runner
from imbridge.ports.work import LeftRunning
from imbridge.store import Store
from imbridge.store.reserve import Reserve
from imbridge.tasks.admission import Admission
from imbridge.tasks.queue import OWNER, TaskQueue
from imbridge.tasks.schedules import Scheduler
from imbridge.turn.active import Stop
from imbridge.turn.servers import tell_ended


class TaskControl:
    """Stops, pauses and describes tasks, for chat commands and the control socket alike."""

    def __init__(
        self,
        store: Store,
        audit: AuditLog,
        reserve: Reserve,
        queue: TaskQueue,
        admission: Admission,
        scheduler: Scheduler,
        approvals: Approvals,
        grants: Grants,
        runner: Runner,
        outboxes: Mapping[str, Outbox],
    ) -> None:
        self._store = store
        self._audit = audit
        self._reserve = reserve
        self._queue = queue
        self._admission = admission
        self._scheduler = scheduler
        self._approvals = approvals
        self._grants = grants
        self._runner = runner
        self._outboxes = outboxes

    @property
    def is_paused(self) -> bool:
        return bool(self._queue.paused_by)

    @property
    def at_work(self) -> list[str]:
        """The tasks whose turn is running, and is not waiting for anyone."""
        return [task for task, active in self._queue.running.items() if not active.waiting]

    def state(self, task_id: str) -> Phrase:
        queue = self._queue
        if codes := [p.code for p in self._approvals.waiting if p.approval.request.task == task_id]:
            return phrase("waiting for card {codes}", codes=", ".join(codes))
        if running := queue.running.get(task_id):
            return phrase("waiting") if running.waiting else phrase("working")
        if queue.queued(task_id):
            return queue.slots.awaited_machine(task_id) or phrase("queued")
        return phrase("interrupted") if self._store.inbox.interrupted(task_id) else phrase("idle")

    def stop(self, task_id: str, by: str, reason: Phrase) -> bool:
        """End its turn, queued requests, wake-ups and subtasks. False if it had none."""
        self._reserve.make_room()
        schedules = self._store.schedules.by_due_time()
        active = dict.fromkeys((task_id, *self._queue.busy_tasks(), *(s.task for s in schedules)))
        family = [each for each in active if self._descends(each, task_id)]
        stopped = [self._stop_one(each, reason) for each in family]
        if any(stopped):
            self._audit.try_append("admin", action="stop", task=task_id, person=by)
        return any(stopped)

    def may_have_processes(self, task_id: str) -> bool:
        """Whether its agent is alive between turns, with whatever that has left running."""
        return self._runner.has_agent(task_id) and task_id not in self._queue.running

    async def end_processes(self, task_id: str, by: str) -> Sequence[LeftRunning]:
        """End the servers and other processes of a task that has no turn."""
        if left := await self._runner.end_left_running(task_id):
            self._audit.try_append("admin", action="stop", task=task_id, person=by)
        return left

    async def stop_from_outside(self, task_id: str, by: str, reason: Phrase, why: Phrase) -> bool:
        """`stop` and `end_processes`, for someone who is not in the task's chat, which is told."""
        stopped = self.stop(task_id, by, reason)
        if left := await self.end_processes(task_id, by):
            tell_ended(self._store.inbox, self._outboxes, task_id, left, why)
        return stopped or bool(left)

    async def release(self, task_id: str) -> bool:
        """End an idle task's agent, so that the owner can continue it. False if it is busy."""
        if task_id in self._queue.busy_tasks():
            return False
        await self._runner.release(task_id)
        return True

    def pause(self, by: str) -> None:
        """The owner's pause replaces an approver's, and no other does."""
        self._reserve.make_room()
        self._queue.pause(by if by == OWNER else self._queue.paused_by or by)
        self._audit.try_append("admin", action="pause", person=by)

    def resume(self, by: str) -> None:
        if self._queue.paused_by == OWNER and by != OWNER:
            raise Problem(phrase("The owner paused the bridge. Only `imbridge resume` lifts that."))
        self._reserve.make_room()
        self._queue.pause(None)
        self._audit.try_append("admin", action="resume", person=by)

    def cancel_schedule(self, name: str, member: Member, *, is_approver: bool) -> Phrase:
        schedule = next((s for s in self._store.schedules.by_due_time() if s.id == name), None)
        if schedule is None:
            raise Problem(phrase("There is no schedule `{id}`.", id=name))
        if schedule.member.id != member.id and not is_approver:
            raise Problem(phrase("Only its creator or an approver can cancel a schedule."))
        self._store.schedules.remove(schedule)
        self._audit.try_append("admin", action="cancel", task=schedule.task, person=member.id)
        return phrase("Cancelled `{id}`.", id=schedule.id)

    def enforce_rights(self) -> None:
        """End at once whatever the people behind it could no longer ask for."""
        queue, store = self._queue, self._store
        self._grants.drop_lapsed()
        for task_id, running in list(queue.running.items()):
            if reason := self._admission.objection(running.request):
                queue.stop(task_id, Stop(reason))
        store.even_if_unsaved(self._drop_what_is_not_allowed)

    def _descends(self, task_id: str | None, ancestor: str) -> bool:
        """A subtask may have finished while its own subtasks go on."""
        while task_id and task_id != ancestor:
            task = self._store.tasks.get(task_id)
            task_id = task.parent if task else None
        return task_id is not None

    def _stop_one(self, task_id: str, reason: Phrase) -> bool:
        queue, store = self._queue, self._store
        stopped = queue.stop(task_id, Stop(reason))

        def drop_what_waits() -> bool:
            if dropped := queue.take_back(task_id, lambda _: True):
                notice = phrase("Queued requests that were dropped: {count}.", count=len(dropped))
                self._tell(dropped[-1], *([] if stopped else [reason]), notice)
            wake_ups = [
                s for s in store.schedules.by_due_time() if s.task == task_id and not s.cron
            ]
            for wake_up in wake_ups:
                self._scheduler.cancel(wake_up, reason)
            return bool(dropped or wake_ups)

        return store.even_if_unsaved(drop_what_waits) or stopped

    def _drop_what_is_not_allowed(self) -> None:
        queue = self._queue
        for task_id in queue.busy_tasks():
            for request in queue.take_back(
                task_id, lambda each: bool(self._admission.objection(each))
            ):
                self._tell(request, *filter(None, [self._admission.objection(request)]))
        for schedule in self._store.schedules.by_due_time():
            if reason := self._admission.objection(schedule):
                self._scheduler.cancel(schedule, reason)

    def _tell(self, request: Request, *news: Phrase) -> None:
        if outbox := self._outboxes.get(request.address.chat):
            outbox.answer(request, *news)
