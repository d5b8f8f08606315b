"""Wake-ups and recurring jobs."""

from functools import partial

from imbridge.common.values import Schedule
from imbridge.store.database import Database
from imbridge.store.serialization import dump, load


class Schedules:
    """The table of wake-ups and recurring jobs."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._cancelled: set[Schedule] = set()  # but still stored, because the disk was full

    def save(self, schedule: Schedule) -> None:
        self._db.run(
            "INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)",
            *(schedule.id, schedule.task, schedule.due, dump(schedule)),
        )

    def remove(self, schedule: Schedule) -> None:
        self._db.run("DELETE FROM schedules WHERE id = ?", schedule.id)

    def cancel(self, schedule: Schedule) -> None:
        """As `remove`, and it takes effect even if it cannot be stored yet."""
        self._db.when_possible(partial(self.remove, schedule))
        self._db.after_commit(partial(self._cancelled.add, schedule))

    def by_due_time(self) -> list[Schedule]:
        rows = self._db.run("SELECT body FROM schedules ORDER BY due")
        if not self._db.is_behind:
            self._cancelled.clear()
        stored = (load(Schedule, body) for (body,) in rows)
        return [schedule for schedule in stored if schedule not in self._cancelled]
