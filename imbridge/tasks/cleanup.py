"""Remove what is old."""

import asyncio
import logging

from imbridge.config.live import LiveConfig
from imbridge.ports.phrase import Problem
from imbridge.ports.runner import Runner
from imbridge.store import Store
from imbridge.tasks.queue import TaskQueue
from imbridge.util.clock import Clock

log = logging.getLogger(__name__)

_DAY = 86400
_COPY_DAYS = 3  # how long an idle task keeps its copy of the project
_FIRST_DELAY = 5
_INTERVAL = 3600


class Cleanup:
    """Removes the copies of idle tasks, and later the tasks themselves."""

    def __init__(
        self, config: LiveConfig, store: Store, queue: TaskQueue, runner: Runner, clock: Clock
    ) -> None:
        self._config = config
        self._store = store
        self._queue = queue
        self._runner = runner
        self._clock = clock

    async def run(self) -> None:
        await asyncio.sleep(_FIRST_DELAY)
        while True:
            try:
                await self._remove_old()
            except Problem as problem:
                log.warning("Old tasks could not be cleared away: %s", problem)
            await asyncio.sleep(_INTERVAL)

    async def _remove_old(self) -> None:
        store, keep_days = self._store, self._config.now.limits.keep_days
        for days, forget in ((keep_days, True), (_COPY_DAYS, False)):
            for task in store.tasks.idle(self._clock.now() - days * _DAY, tidied_too=forget):
                if task.id in self._queue.busy_tasks():  # asked for while others were cleared
                    continue
                try:
                    gone = await self._runner.tidy(
                        task.id, task.project, task.folder, forget=forget
                    )
                except (Problem, OSError) as error:
                    log.warning("Task %s keeps its files: %s", task.id, error)
                    continue
                if gone:
                    (store.tasks.delete if forget else store.tasks.mark_tidied)(task.id)
        store.prune(self._clock.now() - keep_days * _DAY)
