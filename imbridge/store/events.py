"""Each task's numbered events: what was asked, said, called, decided and spent."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from imbridge.common.values import Request
from imbridge.store.database import Database, StoreError
from imbridge.store.serialization import dump, load
from imbridge.util.signal import Signal

log = logging.getLogger(__name__)

MOST_EVENTS = 1000  # of one task; older ones are dropped, and no number is used again

EventKind = Literal[
    "asked",  # a request was accepted. `outcome` is its kind
    "started",  # its turn began
    "said",  # the agent's Markdown
    "planned",  # the agent's to-do list, a step on each line
    "called",  # `outcome` is the gate's verdict: allow, ask or deny
    "returned",  # the end of a call's output. `outcome`: ok or failed
    "proposed",  # a card that is no call. `outcome`: plan or question
    "decided",  # `outcome` is how the card ended
    "told",  # the bridge's own words
    "ended",  # `outcome`: answered, failed, stopped, dropped or lost
]


@dataclass(frozen=True, slots=True)
class TaskEvent:
    """One line of a task's transcript. Its text is masked before it gets here."""

    kind: EventKind
    text: str = ""
    outcome: str = ""
    person: str = ""  # who asked or decided, for display
    call: str = ""  # its id in the audit log, which ties a call to its card and its output
    tool: str = ""
    syntax: str = ""  # of `text`
    seconds: float = 0
    tokens: int = 0
    cost_usd: float | None = None
    # Of "ended", for a program's result.
    answer: str = ""
    branch: str = ""
    check: str = ""
    # The store sets the rest.
    task: str = ""
    request: str = ""
    number: int = 0
    at: float = 0
    private_to: str = ""  # the person in whose direct messages this happened
    for_program: bool = False  # its request came from one


class Events:
    """The table of events, and the table of who has spoken in which task."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self.added: Signal[TaskEvent] = Signal()
        # By task: gives what its agent is in the middle of saying. That is stored once it is whole.
        self.drafts: dict[str, Callable[[], TaskEvent]] = {}
        self.drafted: Signal[str] = Signal()

    def add(self, request: Request, event: TaskEvent) -> None:
        db, task = self._db, request.task
        number = (db.value("SELECT max(number) FROM events WHERE task = ?", task) or 0) + 1
        event = replace(self.of(request, event), number=number)
        db.run("INSERT INTO events VALUES (?, ?, ?)", task, number, dump(event))
        if number > MOST_EVENTS:
            db.run("DELETE FROM events WHERE task = ? AND number <= ?", task, number - MOST_EVENTS)
        if event.kind == "asked":
            db.run(
                "INSERT OR IGNORE INTO speakers VALUES (?, ?, ?, ?)",
                *(task, request.member.id, request.address.room, request.address.place.direct),
            )
        db.after_commit(partial(self.added.send, event))

    def try_add(self, request: Request, event: TaskEvent) -> None:
        """After the caller's transaction, if it has one. Work goes on if this cannot be stored."""

        def attempt() -> None:
            try:
                self.add(request, event)
            except StoreError as error:
                log.warning("An event of task %s was lost. %s", request.task, error)

        self._db.after_commit(attempt)

    def of(self, request: Request, event: TaskEvent) -> TaskEvent:
        """The event as a part of that request, at this moment."""
        private_to = request.member.id if request.address.place.direct else ""
        event = replace(event, task=request.task, request=request.id, at=self._db.clock.now())
        return replace(event, private_to=private_to, for_program=request.origin == "api")

    def after(self, task: str, number: int = 0) -> list[TaskEvent]:
        statement = "SELECT body FROM events WHERE task = ? AND number > ? ORDER BY number"
        return [load(TaskEvent, body) for (body,) in self._db.run(statement, task, number)]

    def latest(self, task: str, limit: int, before: int | None = None) -> list[TaskEvent]:
        """Oldest first."""
        rows = self._db.run(
            "SELECT body FROM events WHERE task = ? AND number < ifnull(?, 1e18)"
            " ORDER BY number DESC LIMIT ?",
            *(task, before, limit),
        )
        return [load(TaskEvent, body) for (body,) in reversed(rows)]

    async def follow(self, task: str, number: int = 0) -> AsyncGenerator[TaskEvent, None]:
        """Those after that number, then each one that this process adds. It never ends."""
        news = asyncio.Event()
        with self.added.connected(lambda event: news.set() if event.task == task else None):
            while True:
                news.clear()
                for event in self.after(task, number):
                    number = event.number
                    yield event
                await news.wait()
