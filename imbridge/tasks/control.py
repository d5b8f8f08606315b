"""End work before its time: on request, or because someone has lost their rights."""

from functools import partial

from imbridge.common.values import Request, Schedule
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.tasks.active import Stop
from imbridge.tasks.services import Services


def stop_task(services: Services, task_id: str, reason: Phrase) -> bool:
    """Its turn, queue, wake-ups and subtasks. Each says so in its chat. False if it had none."""
    schedules = services.store.schedules.by_due_time()
    active = dict.fromkeys((task_id, *services.queue.busy_tasks(), *(s.task for s in schedules)))
    family = [each for each in active if _descends(services, each, task_id)]
    stopped = [_stop_one(services, each, reason) for each in family]
    return any(stopped)


def _descends(services: Services, task_id: str | None, ancestor: str) -> bool:
    """A subtask may have finished while its own subtasks go on."""
    while task_id and task_id != ancestor:
        task = services.store.tasks.get(task_id)
        task_id = task.parent if task else None
    return task_id is not None


def _stop_one(services: Services, task_id: str, reason: Phrase) -> bool:
    queue, store = services.queue, services.store
    stopped = queue.stop(task_id, Stop(reason))

    def drop_what_waits() -> bool:
        if dropped := queue.take_back(task_id, lambda _: True):
            notice = phrase("Queued requests that were dropped: {count}.", count=len(dropped))
            _tell(services, dropped[-1], *([] if stopped else [reason]), notice)
        wake_ups = [s for s in store.schedules.by_due_time() if s.task == task_id and not s.cron]
        for wake_up in wake_ups:
            cancel_schedule(services, wake_up, reason)
        return bool(dropped or wake_ups)

    return store.even_if_unsaved(drop_what_waits) or stopped


def enforce_rights(services: Services) -> None:
    """End at once whatever the people behind it could no longer ask for."""
    queue, store = services.queue, services.store
    services.grants.drop_lapsed()
    for task_id, running in list(queue.running.items()):
        if reason := objection(services, running.request):
            queue.stop(task_id, Stop(reason))
    store.even_if_unsaved(partial(_drop_what_is_not_allowed, services))


def _drop_what_is_not_allowed(services: Services) -> None:
    queue = services.queue
    for task_id in queue.busy_tasks():
        for request in queue.take_back(task_id, lambda each: bool(objection(services, each))):
            _tell(services, request, *filter(None, [objection(services, request)]))
    for schedule in services.store.schedules.by_due_time():
        if reason := objection(services, schedule):
            cancel_schedule(services, schedule, reason)


def objection(services: Services, work: Request | Schedule) -> Phrase | None:
    task = services.store.tasks.get(work.task)
    if task is None:
        return phrase("There is no task `{task}`.", task=work.task)
    try:
        services.access.require(work.member, work.address, task)
    except Problem as problem:
        return problem.reason
    return None


def cancel_schedule(services: Services, schedule: Schedule, reason: Phrase) -> None:
    services.store.schedules.cancel(schedule)
    if outbox := services.outboxes.get(schedule.address.chat):
        notice = phrase("Schedule `{id}` was cancelled. {reason}", id=schedule.id, reason=reason)
        outbox.send(schedule.address, notice)


def _tell(services: Services, request: Request, *news: Phrase) -> None:
    if outbox := services.outboxes.get(request.address.chat):
        outbox.answer(request, *news)
