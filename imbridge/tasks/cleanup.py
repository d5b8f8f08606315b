"""Pick up after the last run, and clear away what is old."""

import asyncio
import logging
import time

from imbridge.ports.phrase import Problem, phrase
from imbridge.tasks.services import Services

log = logging.getLogger(__name__)

_DAY = 86400
_COPY_DAYS = 3  # how long an idle task keeps its copy of the project
_FIRST_DELAY = 5
_INTERVAL = 3600


def recover(services: Services, chat: str) -> None:
    """A turn that had begun is reported and never repeated, since it may have had effects."""
    store, outbox = services.store, services.outboxes[chat]
    for request in store.inbox.with_state("running", chat):
        news = phrase(
            "Task `{task}` was interrupted by a restart of the bridge.", task=request.task
        )
        with store.transaction():
            if request.kind == "diff":
                store.inbox.remove(request)
                outbox.answer(request, news)
                continue
            store.inbox.mark(request, "interrupted")
            outbox.answer(request, news, phrase("Say `resume` to continue."))
        services.note("turn", task=request.task, person=request.member.id, outcome="lost")
    for request in store.inbox.with_state("queued", chat):
        services.queue.add(request)


async def keep_tidy(services: Services) -> None:
    await asyncio.sleep(_FIRST_DELAY)
    while True:
        try:
            await _tidy(services)
        except Problem as problem:
            log.warning("Old tasks could not be cleared away: %s", problem)
        await asyncio.sleep(_INTERVAL)


async def _tidy(services: Services) -> None:
    store, keep_days = services.store, services.config.now.limits.keep_days
    for days, forget in ((keep_days, True), (_COPY_DAYS, False)):
        for task in store.tasks.idle(time.time() - days * _DAY, tidied_too=forget):
            if task.id in services.queue.busy_tasks():  # asked for while others were cleared
                continue
            try:
                gone = await services.runner.tidy(task.id, task.project, task.folder, forget=forget)
            except (Problem, OSError) as error:
                log.warning("Task %s keeps its files: %s", task.id, error)
                continue
            if gone:
                (store.tasks.delete if forget else store.tasks.mark_tidied)(task.id)
    store.prune(time.time() - keep_days * _DAY)
