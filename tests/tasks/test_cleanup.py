"""Clearing away tasks that have not been used for long."""

import sqlite3
from contextlib import closing

from tests.team import eventually


async def test_old_tasks_are_cleared_away_and_recent_ones_stay(team, monkeypatch):
    await team.with_git().start()
    for user in (team.sender, team.approver, team.second_approver):
        await user.mentions(f"!echo hello {user.id}")
        await team.hears(f"hello {user.id}")
    await team.stop()
    old, idle, recent = (request["task"] for request in team.audit("request"))
    with closing(sqlite3.connect(team.owner.home.database)) as database, database:
        for task, days in ((old, 31), (idle, 4)):
            then = team.clock.now() - days * 86400
            database.execute("UPDATE tasks SET used_at = ? WHERE id = ?", (then, task))

    def has_copy(task):
        return any((team.owner.home.tasks / task).glob("*/README.md"))

    assert all(map(has_copy, (old, idle, recent)))
    monkeypatch.setattr("imbridge.tasks.cleanup._FIRST_DELAY", 0)
    await team.start()
    await eventually(lambda: not (team.owner.home.tasks / old).exists() and not has_copy(idle))
    assert has_copy(recent)
    await team.sender.mentions(f"resume {old}")
    await team.hears("There is no task")
    await team.approver.mentions("!cat README.md")
    await team.hears("A shop.")
    assert team.audit("request")[-1]["task"] == idle
