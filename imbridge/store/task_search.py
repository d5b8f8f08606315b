"""Find the tasks that one person may read."""

import json
from dataclasses import dataclass

from imbridge.common.values import Member, Task
from imbridge.store.database import Database
from imbridge.store.serialization import load

# A task counts as private unless it is known to have begun in a group.
_TASKS = """
    SELECT body, used_at, in_group FROM (
        SELECT id, room, body, used_at, json_extract(body, '$.creator') = ?1 AS own, EXISTS (
            SELECT 1 FROM speakers WHERE task = id AND speakers.room = tasks.room AND NOT direct
        ) AS in_group FROM tasks
    ) WHERE (
        own OR EXISTS (SELECT 1 FROM speakers WHERE task = id AND person = ?1)
        OR in_group AND instr(room, ?2) = 1
            AND json_extract(body, '$.project') IN (SELECT value FROM json_each(?3))
    )
"""
_SEARCHED = """lower(
    id || ' ' || json_extract(body, '$.project') || ' ' || json_extract(body, '$.creator')
    || ' ' || iif(own OR in_group, json_extract(body, '$.title'), '')
)"""
_MOST_WORDS = 10


@dataclass(frozen=True, slots=True)
class Reader:
    """A person, and the projects in which they may also read the tasks of their chat's groups."""

    member: Member
    projects: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class FoundTask:
    """A task, as a list shows it."""

    task: Task
    used_at: float
    in_group: bool  # if not, its title is from a direct message


class TaskSearch:
    """Queries over the tasks and those who have spoken in them."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, reader: Reader, task_id: str) -> FoundTask | None:
        return next(iter(self._find(reader, "AND id = ?4", task_id)), None)

    def matching(self, reader: Reader, text: str, limit: int, offset: int) -> list[FoundTask]:
        """Those whose title, id, project and creator hold every word, the latest first."""
        words = text.split()[:_MOST_WORDS]
        holds = "".join(f"AND instr({_SEARCHED}, lower(?{6 + at}))" for at in range(len(words)))
        order = "ORDER BY used_at DESC LIMIT ?4 OFFSET ?5"
        return self._find(reader, f"{holds} {order}", limit, offset, *words)

    def groups_of(self, member: Member) -> list[str]:
        """The group rooms in which this person has given the agent work."""
        statement = "SELECT DISTINCT room FROM speakers WHERE person = ? AND NOT direct"
        return sorted(room for (room,) in self._db.run(statement, member.id))

    def direct_speakers(self, task_id: str) -> set[str]:
        """Those who have worked on the task in their direct messages."""
        statement = "SELECT person FROM speakers WHERE task = ? AND direct"
        return {person for (person,) in self._db.run(statement, task_id)}

    def _find(self, reader: Reader, rest: str, *values: object) -> list[FoundTask]:
        member = reader.member
        who = member.id, f"{member.chat}:", json.dumps(reader.projects)
        rows = self._db.run(f"{_TASKS} {rest}", *who, *values)
        return [FoundTask(load(Task, body), used_at, bool(group)) for body, used_at, group in rows]
