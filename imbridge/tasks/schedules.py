"""Run wake-ups and recurring jobs when they are due, under their creators' rights at that time."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from imbridge.common import codes
from imbridge.common.values import Request, Schedule
from imbridge.delivery.outbox import Outbox
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store import Store, StoreError
from imbridge.tasks.admission import NEW, Admission
from imbridge.util.clock import Clock

log = logging.getLogger(__name__)

_MOST_FOR_A_PERSON = 25
_CLOCK_CHECK_SECONDS = 10  # timers stand still while a laptop sleeps; the calendar does not


class Scheduler:
    """Keeps wake-ups and recurring jobs, and submits each when it is due."""

    def __init__(
        self, store: Store, admission: Admission, outboxes: Mapping[str, Outbox], clock: Clock
    ) -> None:
        self._store = store
        self._admission = admission
        self._outboxes = outboxes
        self._clock = clock
        self._changed = asyncio.Event()

    def add(
        self,
        request: Request,
        text: str,
        due: float,
        cron: str | None = None,
        zone: str | None = None,
        *,
        quiet: bool = False,
    ) -> Schedule:
        existing = self._store.schedules.by_due_time()
        if sum(each.member.id == request.member.id for each in existing) >= _MOST_FOR_A_PERSON:
            raise Problem(
                phrase("One person can have {count} schedules.", count=_MOST_FOR_A_PERSON)
            )
        taken = {each.id for each in existing}
        name = next(name for name in iter(codes.task_id, None) if name not in taken)
        schedule = Schedule(
            name, request.task, request.member, request.address, text, due, cron, zone, quiet
        )
        self._store.schedules.save(schedule)
        self._changed.set()
        return schedule

    def cancel(self, schedule: Schedule, reason: Phrase) -> None:
        self._store.schedules.cancel(schedule)
        if outbox := self._outboxes.get(schedule.address.chat):
            notice = phrase(
                "Schedule `{id}` was cancelled. {reason}", id=schedule.id, reason=reason
            )
            outbox.send(schedule.address, notice)

    def next_run(self, cron: str, zone: str) -> float:
        """Counted from now, so missed runs are merged into one."""
        return first_run_after(self._clock.now(), cron, zone)

    async def run(self) -> None:
        while True:
            self._changed.clear()
            try:
                delay = self._start_those_due()
            except StoreError as error:
                log.error("Schedules are held up: %s", error)
                delay = _CLOCK_CHECK_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), delay)

    def _start_those_due(self) -> float:
        """Returns how long to wait before looking again."""
        for schedule in self._store.schedules.by_due_time():
            if (left := schedule.due - self._clock.now()) > 0:
                return min(left, _CLOCK_CHECK_SECONDS)
            with self._store.transaction(synced=True):
                if reason := self._admission.objection(schedule):
                    self.cancel(schedule, reason)
                else:
                    self._start(schedule)
        return _CLOCK_CHECK_SECONDS

    def _start(self, schedule: Schedule) -> None:
        store = self._store
        task = store.tasks.get(schedule.task)
        assert task  # a schedule keeps its task from being pruned
        request = Request(
            codes.unique_id(),
            task.id,
            schedule.member,
            schedule.address,
            schedule.text,
            "work",
            "schedule",
            quiet=schedule.quiet,
        )
        store.schedules.remove(schedule)
        try:
            if schedule.cron and schedule.zone:
                schedule = replace(schedule, due=self.next_run(schedule.cron, schedule.zone))
                store.schedules.save(schedule)
                if self._is_under_way(schedule):
                    raise Problem(phrase("Its last run has not finished."))
                # Each run starts from the project as it stands then.
                fresh = replace(task, id=NEW, resume=None, parent=None, title=schedule.text)
                store.schedules.save(
                    replace(schedule, task=self._admission.submit(fresh, request).task)
                )
            else:
                self._admission.submit(task, request)
        except StoreError:
            raise
        except Problem as problem:
            skipped = phrase(
                "Schedule `{id}` did not run. {reason}", id=schedule.id, reason=problem.reason
            )
            self._outboxes[schedule.address.chat].answer(request, skipped)

    def _is_under_way(self, job: Schedule) -> bool:
        """Only the job's own runs count. Its task may also be busy with people's requests."""
        inbox, chat = self._store.inbox, job.address.chat
        unfinished = (*inbox.with_state("running", chat), *inbox.with_state("queued", chat))
        return any(
            (request.task, request.origin, request.text) == (job.task, "schedule", job.text)
            for request in unfinished
        )


def first_run_after(moment: float, cron: str, zone: str) -> float:
    for run in CronSim(cron, datetime.fromtimestamp(moment, ZoneInfo(zone))):
        # In the hour that autumn repeats, a fixed time means its first pass, which may be over.
        if run.timestamp() > moment:
            return run.timestamp()
    raise Problem(phrase("`{cron}` names no time in the future.", cron=cron))


def due_time(schedule: Schedule) -> str:
    zone = ZoneInfo(schedule.zone) if schedule.zone else None
    return f"{datetime.fromtimestamp(schedule.due).astimezone(zone):%F %H:%M %Z}"
