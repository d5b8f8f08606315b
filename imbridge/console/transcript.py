"""A task's events as a page shows them: each call together with its decision and its output."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from imbridge.store.events import TaskEvent

_CHANGED_FILE = re.compile(r"^(?:\+\+\+|---) (?!/dev/null)(?:[ab]/)?(.+)", re.MULTILINE)


@dataclass(slots=True)
class Entry:
    """One item of the transcript."""

    event: TaskEvent
    decision: TaskEvent | None = None
    result: TaskEvent | None = None
    is_typed: bool = False  # a person's `!` command, whose output is the answer
    cut_off: bool = False  # its turn ended before it did
    changed_by: int = 0  # the number of the latest event that belongs to it

    @property
    def gist(self) -> str:
        """What stands for a call while it is folded away."""
        names = _CHANGED_FILE.findall(self.event.text) if self.event.syntax == "diff" else []
        return ", ".join(dict.fromkeys(names)) or self.event.text

    @property
    def state(self) -> str:
        """Of a call or a card."""
        if self.result:
            return self.result.outcome
        if self.event.outcome == "deny":
            return "denied"
        if self.decision and self.decision.outcome not in ("approved", "granted"):
            return "denied" if self.decision.outcome == "failed" else self.decision.outcome
        if self.decision and (self.cut_off or self.event.kind == "proposed"):
            return "approved"
        if self.cut_off:
            return "ended"
        return "running" if self.decision or self.event.outcome == "allow" else "waiting"


def entries(events: Iterable[TaskEvent]) -> list[Entry]:
    listed: list[Entry] = []
    calls: dict[str, Entry] = {}
    typed: set[tuple[str, str]] = set()
    for event in events:
        if (event.kind, event.outcome) == ("asked", "shell"):
            typed.add((event.request, event.text))
        if event.kind in ("decided", "returned"):
            if call := calls.get(event.call):
                call.changed_by = event.number
                if event.kind == "decided":
                    call.decision = event
                else:
                    call.result = event
        elif event.kind != "started":
            is_typed = (event.request, event.text) in typed
            listed.append(Entry(event, is_typed=is_typed, changed_by=event.number))
            if event.call:
                calls[event.call] = listed[-1]
        if event.kind == "ended":
            for call in calls.values():
                if call.event.request == event.request and not call.result:
                    call.cut_off, call.changed_by = True, event.number
    return listed
