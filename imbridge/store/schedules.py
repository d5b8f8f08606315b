"""Wake-ups and recurring jobs."""

from imbridge.store.coding import dump, load
from imbridge.store.database import Database
from imbridge.values import Schedule


class Schedules:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, schedule: Schedule) -> None:
        self._db.run(
            "INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)",
            *(schedule.id, schedule.task, schedule.due, dump(schedule)),
        )

    def remove(self, schedule: Schedule) -> None:
        self._db.run("DELETE FROM schedules WHERE id = ?", schedule.id)

    def by_due_time(self) -> list[Schedule]:
        rows = self._db.run("SELECT body FROM schedules ORDER BY due")
        return [load(Schedule, body) for (body,) in rows]
