"""Find the tasks that one person may read."""

import json
from dataclasses import dataclass

from imbridge.common.values import Member, Task
from imbridge.store.database import Database
from imbridge.store.serialization import load

# A task counts as private unless it is known to have begun in a group.
# Taking every body apart would hold up the bridge, so a look at its plain text comes first.
_TASKS = """
    SELECT body, used_at, in_group FROM (
        SELECT id, room, body, used_at, iif(
            instr(body, ?4), json_extract(body, '$.creator') = ?1, 0
        ) AS own, EXISTS (
            SELECT 1 FROM speakers WHERE task = id AND speakers.room = tasks.room AND NOT direct
        ) AS in_group FROM tasks WHERE {narrowed}
    ) WHERE (
        own OR id IN (SELECT task FROM speakers WHERE person = ?1)
        OR ?3 <> '[]' AND instr(room, ?2) = 1 AND in_group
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
        return next(iter(self._find(reader, "id = ?5", "", task_id)), None)

    def matching(self, reader: Reader, text: str, limit: int, offset: int) -> list[FoundTask]:
        """Those whose title, id, project and creator hold every word, the latest first."""
        words = text.split()[:_MOST_WORDS]
        places = range(7, 7 + 2 * len(words), 2)
        narrowed = " AND ".join(f"instr(lower(body), lower(?{at}))" for at in places) or "TRUE"
        holds = "".join(f"AND instr({_SEARCHED}, lower(?{at + 1}))" for at in places)
        order = "ORDER BY used_at DESC LIMIT ?5 OFFSET ?6"
        forms = (form for word in words for form in (_as_stored(word), word))
        return self._find(reader, narrowed, f"{holds} {order}", limit, offset, *forms)

    def groups_of(self, member: Member) -> list[str]:
        """The group rooms in which this person has given the agent work."""
        statement = "SELECT DISTINCT room FROM speakers WHERE person = ? AND NOT direct"
        return sorted(room for (room,) in self._db.run(statement, member.id))

    def direct_speakers(self, task_id: str) -> set[str]:
        """Those who have worked on the task in their direct messages."""
        statement = "SELECT person FROM speakers WHERE task = ? AND direct"
        return {person for (person,) in self._db.run(statement, task_id)}

    def _find(self, reader: Reader, narrowed: str, rest: str, *values: object) -> list[FoundTask]:
        member = reader.member
        who = member.id, f"{member.chat}:", json.dumps(reader.projects), _as_stored(member.id)
        rows = self._db.run(f"{_TASKS.format(narrowed=narrowed)} {rest}", *who, *values)
        return [FoundTask(load(Task, body), used_at, bool(group)) for body, used_at, group in rows]


def _as_stored(text: str) -> str:
    return json.dumps(text)[1:-1]
