"""The audit log, and the state of its chain."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from http import HTTPStatus
from pathlib import Path

from imbridge import audit
from imbridge.access.rights import Access
from imbridge.audit import Record
from imbridge.console.visibility import Visibility
from imbridge.console.visit import Page, Refusal, Visit
from imbridge.ports.phrase import Problem, phrase

_RECORDS_ON_A_PAGE = 50
_LONGEST_VALUE = 2000  # characters
_KINDS = (
    *("request", "voice", "call", "decision", "outcome"),
    *("act", "turn", "refused", "admin", "device"),
)
# No other field of a task's record is shown to someone who may not read all of that task.
_NOT_TEXT = {"task", "project", "person", "by", "device", "devices", "origin", "mode", "call"}
_NOT_TEXT |= {"tool", "verdict", "about", "outcome", "ok", "seconds", "tokens", "cost_usd"}
_NOT_TEXT |= {"act", "action"}
_GIST = ("action", "verdict", "outcome", "by", "input", "text", "reason", "person", "task")


@dataclass(frozen=True, slots=True)
class ShownRecord:
    """A record's fields as text."""

    record: Record
    fields: dict[str, str]
    is_whole: bool

    @property
    def gist(self) -> str:
        return " · ".join(self.fields[name] for name in _GIST if name in self.fields)


class AuditScreen:
    """For approvers. The log is read in a thread, for one page at a time."""

    def __init__(self, path: Path, access: Access, visibility: Visibility) -> None:
        self._path = path
        self._access = access
        self._visibility = visibility
        self._reading = asyncio.Lock()

    async def show(self, visit: Visit) -> Page:
        if not self._access.is_approver(visit.member):
            raise Refusal(HTTPStatus.FORBIDDEN, phrase("Only an approver can do that."))
        wanted = _filter(visit)
        async with self._reading:
            found, chain = await asyncio.to_thread(self._read, wanted)
        shown = [self._shown(visit, record) for record in found[:_RECORDS_ON_A_PAGE]]
        filters = {name: visit.text(name) for name in ("task", "person", "kind", "since", "until")}
        values = {"records": shown, "more": len(found) > len(shown), "chain": chain}
        return Page("audit", phrase("Audit log"), {**values, "filters": filters, "kinds": _KINDS})

    def _read(self, wanted: Callable[[Record], bool]) -> tuple[list[Record], audit.Report]:
        latest = deque(filter(wanted, audit.records(self._path)), _RECORDS_ON_A_PAGE + 1)
        return [*reversed(latest)], audit.verify(self._path)

    def _shown(self, visit: Visit, record: Record) -> ShownRecord:
        task = record.fields.get("task")
        readable = not task or self._visibility.reads_all_of(visit.member, str(task))
        fields = {name: ", ".join(record.items(name)) for name in record.fields}
        given = {name: text for name, text in fields.items() if text}
        shown = {
            name: text[:_LONGEST_VALUE] + "…" * (len(text) > _LONGEST_VALUE)
            for name, text in given.items()
            if readable or name in _NOT_TEXT
        }
        return ShownRecord(record, shown, len(shown) == len(given))


def _filter(visit: Visit) -> Callable[[Record], bool]:
    task, person, kind = visit.text("task").lower(), visit.text("person"), visit.text("kind")
    since, until = _day(visit.text("since")) or date.min, _day(visit.text("until")) or date.max
    before = visit.number("before")
    return lambda record: (
        (not before or record.seq < before)
        and kind in ("", record.kind)
        and task in ("", record.fields.get("task"))
        and (not person or record.involves(person))
        and since <= record.time.astimezone().date() <= until
    )


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise Problem(
            phrase("`{text}` is not a date such as 2026-01-31.", text=text[:40])
        ) from None
