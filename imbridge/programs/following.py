"""Follow a task that a program started, until it has a result."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import replace

from imbridge.common.errors import failure
from imbridge.common.results import Event, Result, State
from imbridge.store import Store
from imbridge.store.events import TaskEvent

_RECHECK_SECONDS = 5  # on a full disk, the last event may never be stored
_ENDINGS: dict[str, State] = {"answered": "done", "stopped": "stopped", "dropped": "stopped"}
_REFUSALS: dict[str, State] = {"denied": "denied", "expired": "expired", "failed": "failed"}


class TaskFollower:
    """Reads the program's request and the push that it leads to, but no person's later turn."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def events(self, task: str) -> AsyncGenerator[Event, None]:
        """From the first that is kept, to the last."""
        number, news = 0, asyncio.Event()
        with self._store.events.added.connected(lambda e: news.set() if e.task == task else None):
            while True:
                news.clear()
                is_last = not self._is_open(task)
                for each in self._own_events(task, number):
                    number = each.number
                    yield Event(each.kind, each.text, each.outcome, each.tool, each.person, each.at)
                if is_last:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), _RECHECK_SECONDS)

    def result(self, task: str) -> Result | None:
        """None while it is queued or at work."""
        if self._is_open(task):
            return None
        result = _summed_up(task, self._own_events(task, 0))
        pull = self._store.pull_requests.get(task)
        return replace(result, pull_request=pull.url or None) if pull else result

    def _is_open(self, task: str) -> bool:
        if not self._store.tasks.get(task):
            raise failure(f"There is no task {task}.")
        return self._store.inbox.has_open_request(task, "api")

    def _own_events(self, task: str, number: int) -> list[TaskEvent]:
        return [each for each in self._store.events.after(task, number) if each.for_program]


def _summed_up(task: str, events: Sequence[TaskEvent]) -> Result:
    if not (ends := [each for each in events if each.kind == "ended"]):
        return Result(task, "failed", report="The record of this task's end is gone.")
    costs = [end.cost_usd for end in ends if end.cost_usd is not None]
    check = next((end.check for end in reversed(ends) if end.check), None)
    return Result(
        task,
        _state(events, ends, check),
        answer=ends[0].answer,
        report="\n".join(each.text for each in events if each.kind == "told"),
        branch=next((end.branch for end in reversed(ends) if end.branch), None),
        check=check,
        seconds=round(sum(end.seconds for end in ends), 3),
        tokens=sum(end.tokens for end in ends),
        cost_usd=sum(costs) if costs else None,
    )


def _state(events: Sequence[TaskEvent], ends: Sequence[TaskEvent], check: str | None) -> State:
    """By what the bridge saw, whatever the agent claims."""
    states = {_ENDINGS.get(end.outcome, "failed") for end in ends}
    calls = [each for each in events if each.kind == "called"]
    ids = {call.call for call in calls}
    cards = [each.outcome for each in events if each.kind == "decided" and each.call in ids]
    if "stopped" in states:
        return "stopped"
    if cards and cards[-1] in _REFUSALS:
        return _REFUSALS[cards[-1]]
    if "failed" in states and calls and calls[-1].outcome == "deny":
        return "denied"
    is_command = any((each.kind, each.outcome) == ("asked", "shell") for each in events)
    if is_command and any((each.kind, each.outcome) == ("returned", "failed") for each in events):
        return "failed"
    return "failed" if "failed" in states or check in ("failed", "not run") else "done"
