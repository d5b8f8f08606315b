"""Accept work, whether a person, a program, a schedule or an agent asks for it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from imbridge.access.rights import Access
from imbridge.audit import AuditLog
from imbridge.common import codes
from imbridge.common.values import Request, Schedule, Task
from imbridge.config.live import LiveConfig
from imbridge.delivery.outbox import Outbox
from imbridge.forges.links import linked
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.runner import Runner
from imbridge.store import Store
from imbridge.tasks.budgets import Budgets
from imbridge.tasks.queue import TaskQueue
from imbridge.turn.transcript import Transcript
from imbridge.util.throttle import Throttle

NEW = ""
"""The id of a task that is not stored yet."""

_PLACES_PER_MINUTE = 4  # told in one room; each takes quota from the answers


class Overloaded(Problem):
    """A refusal that may have to be repeated many times in a row."""


class Admission:
    """Checks a request against rights, limits and budgets, then stores and queues it."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        audit: AuditLog,
        access: Access,
        budgets: Budgets,
        queue: TaskQueue,
        runner: Runner,
        outboxes: Mapping[str, Outbox],
    ) -> None:
        self._config = config
        self._store = store
        self._audit = audit
        self._access = access
        self._budgets = budgets
        self._queue = queue
        self._runner = runner
        self._outboxes = outboxes
        self._requests = Throttle(60)
        self._notices = Throttle(60)

    def submit(self, task: Task, request: Request) -> Request:
        """Store and queue the request, with its task if that is `NEW`. Raises at a limit."""
        self.check(task, request)
        return self.accept(task, request)

    def check(self, task: Task, request: Request) -> None:
        """The first half of `submit`. The request counts against its sender's rate."""
        limits, member = self._config.now.limits, request.member
        self._access.require(member, request.address, task)
        if len(self._queue) >= limits.queued_requests:
            raise Overloaded(
                phrase(
                    "The queue is full, with {count} requests. This one was not taken, "
                    "nor is any other until there is room.",
                    count=len(self._queue),
                )
            )
        if not self._requests.allows(member.id, limits.requests_per_minute):
            raise Overloaded(
                phrase(
                    "That is more than {count} requests in a minute. This one was not taken, "
                    "nor is any other until the minute is over.",
                    count=limits.requests_per_minute,
                )
            )
        if request.needs_model:
            self._budgets.require(member, task.project)

    def accept(self, task: Task, request: Request) -> Request:
        """The second half of `submit`."""
        store = self._store
        with store.transaction(synced=True):
            if task.id == NEW:
                task = self.store_new(task, request.text)
            request = replace(request, task=task.id)
            if request.origin == "person":
                store.inbox.move_on(task.id)
            store.inbox.add(request)
            self.audit_request(task, request)
            store.after_commit(partial(self._enqueue, request))
        return request

    def follow_up(self, task: Task, request: Request) -> None:
        """Queue what a turn has asked for. It is part of that request, so no limit counts."""
        self._store.inbox.add(request)
        self.audit_request(task, request)
        self._store.after_commit(partial(self._enqueue, request, placed=False))

    def store_new(self, task: Task, text: str = "") -> Task:
        tasks = self._store.tasks
        task_id, project = None, self._config.now.projects[task.project]
        # Only its runner will know which links lead to the project's forge.
        own_base = task.base or ("://" in text if project.runners else linked(project.forge, text))
        is_usual = task.folder == project.folder  # not so a subtask of one from before `runners`
        # A spare agent has read the usual base's instructions.
        if is_usual and not (task.resume or own_base):
            task_id = self._runner.claim_spare(task.project, task.agent, task.model)
        while task_id is None or tasks.get(task_id):
            task_id = codes.task_id()
        task = replace(task, id=task_id)
        tasks.save(task)
        return task

    def audit_request(self, task: Task, request: Request) -> None:
        if request.kind != "diff":
            composer = self._outboxes[request.address.chat].composer
            Transcript(self._store.events, composer, request).asked()
        self._audit.try_append(
            "request",
            task=task.id,
            project=task.project,
            person=request.member.id,
            room=request.address.room,
            origin=request.origin,
            mode=request.kind,
            text=request.text,
            device=request.member.device or None,
        )

    def objection(self, work: Request | Schedule) -> Phrase | None:
        """Why this work, which was accepted earlier, would be refused now."""
        task = self._store.tasks.get(work.task)
        if task is None:
            return phrase("There is no task `{task}`.", task=work.task)
        try:
            self._access.require(work.member, work.address, task)
        except Problem as problem:
            return problem.reason
        return None

    def _enqueue(self, request: Request, *, placed: bool = True) -> None:
        """With `placed`, a person is told their place in the queue."""
        queue = self._queue
        queue.add(request)
        running = queue.running.get(request.task)
        if running and running.request is request:
            return
        if self._told_of_machine(request) or request.origin != "person" or not placed:
            return
        outbox, address = self._outboxes[request.address.chat], request.address
        place, allows = self._place_in_queue(request), self._notices.allows
        may_hint = allows(f"place {address.room}", _PLACES_PER_MINUTE)
        told = may_hint and outbox.send_if_quota(address, place, task=request.task)
        if told:
            return
        if not (queue.paused_by or running or queue.waiting_turns().allow(request.member)):
            if allows(f"capped {request.member.id}", 1):  # it starts only once someone acts
                outbox.send(address, place, task=request.task)
        elif allows(f"busy {address.room}", 1):
            busy = phrase("Requests here are queued. Each will be answered in its turn.")
            outbox.send(address, place if queue.paused_by else busy)

    def _told_of_machine(self, request: Request) -> bool:
        """Whoever asked, since it may wait for hours."""
        if not (awaited := self._queue.slots.awaited_machine(request.task)):
            return False
        address = request.address
        if not request.quiet and self._notices.allows(
            f"machine {address.room}", _PLACES_PER_MINUTE
        ):
            news = phrase("Queued, and {state}. `machines` lists them.", state=awaited)
            self._outboxes[address.chat].send(address, news, task=request.task)
        return True

    def _place_in_queue(self, request: Request) -> Phrase:
        queue = self._queue
        if queue.paused_by:
            return phrase("Queued. The bridge is paused, and this runs once it is resumed.")
        if request.task in queue.running:
            return phrase(
                "Queued as number {place} behind this task's current turn. "
                "`steer TEXT` joins the turn instead, and `stop` ends it.",
                place=queue.queued(request.task),
            )
        if not (waiting := queue.waiting_turns()).allow(request.member):
            return waiting.why_queued(request.member)
        return phrase("Queued as number {place}.", place=len(queue))
