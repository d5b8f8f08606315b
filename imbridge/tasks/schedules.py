"""Run wake-ups and recurring jobs when they are due, under their creators' rights at that time."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from imbridge.common import codes
from imbridge.common.values import Request, Schedule
from imbridge.ports.phrase import Problem, phrase
from imbridge.store import StoreError
from imbridge.tasks.admission import NEW, submit
from imbridge.tasks.control import cancel_schedule, objection
from imbridge.tasks.services import Services

log = logging.getLogger(__name__)

_MOST_FOR_A_PERSON = 25
_CLOCK_CHECK_SECONDS = 10  # timers stand still while a laptop sleeps; the calendar does not


def add_schedule(
    services: Services,
    request: Request,
    text: str,
    due: float,
    cron: str | None = None,
    zone: str | None = None,
) -> Schedule:
    existing = services.store.schedules.by_due_time()
    if sum(each.member.id == request.member.id for each in existing) >= _MOST_FOR_A_PERSON:
        raise Problem(phrase("One person can have {count} schedules.", count=_MOST_FOR_A_PERSON))
    taken = {each.id for each in existing}
    name = next(name for name in iter(codes.task_id, None) if name not in taken)
    schedule = Schedule(name, request.task, request.member, request.address, text, due, cron, zone)
    services.store.schedules.save(schedule)
    services.schedules_changed.set()
    return schedule


def next_run(cron: str, zone: str) -> float:
    """Counted from now, so that runs which were missed come to one."""
    upcoming = next(CronSim(cron, datetime.now(ZoneInfo(zone))), None)
    if upcoming is None:
        raise Problem(phrase("`{cron}` names no time in the future.", cron=cron))
    return upcoming.timestamp()


def due_time(schedule: Schedule) -> str:
    zone = ZoneInfo(schedule.zone) if schedule.zone else None
    return f"{datetime.fromtimestamp(schedule.due).astimezone(zone):%F %H:%M %Z}"


async def run_schedules(services: Services) -> None:
    while True:
        services.schedules_changed.clear()
        try:
            delay = _start_those_due(services)
        except StoreError as error:
            log.error("Schedules are held up: %s", error)
            delay = _CLOCK_CHECK_SECONDS
        with suppress(TimeoutError):
            await asyncio.wait_for(services.schedules_changed.wait(), delay)


def _start_those_due(services: Services) -> float:
    """Returns how long to wait before looking again."""
    for schedule in services.store.schedules.by_due_time():
        if (left := schedule.due - time.time()) > 0:
            return min(left, _CLOCK_CHECK_SECONDS)
        with services.store.transaction(synced=True):
            if reason := objection(services, schedule):
                cancel_schedule(services, schedule, reason)
            else:
                _start(services, schedule)
    return _CLOCK_CHECK_SECONDS


def _start(services: Services, schedule: Schedule) -> None:
    store = services.store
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
    )
    store.schedules.remove(schedule)
    try:
        if schedule.cron and schedule.zone:
            schedule = replace(schedule, due=next_run(schedule.cron, schedule.zone))
            store.schedules.save(schedule)
            if _is_under_way(services, schedule):
                raise Problem(phrase("Its last run has not finished."))
            # Each run starts from the project as it stands then.
            fresh = replace(task, id=NEW, resume=None, parent=None, title=schedule.text)
            store.schedules.save(replace(schedule, task=submit(services, fresh, request).task))
        else:
            submit(services, task, request)
    except StoreError:
        raise
    except Problem as problem:
        skipped = phrase(
            "Schedule `{id}` did not run. {reason}", id=schedule.id, reason=problem.reason
        )
        services.outboxes[schedule.address.chat].answer(request, skipped)


def _is_under_way(services: Services, job: Schedule) -> bool:
    """Its task may also be busy with people: until the first run, it is the one that set it up."""
    inbox, chat = services.store.inbox, job.address.chat
    unfinished = (*inbox.with_state("running", chat), *inbox.with_state("queued", chat))
    return any(
        (request.task, request.origin, request.text) == (job.task, "schedule", job.text)
        for request in unfinished
    )
