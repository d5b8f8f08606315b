"""Check the whole chain, without taking a lock or changing anything."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from imbridge.audit.anchor import Head, anchor_path, read_anchor
from imbridge.audit.record import (
    DAMAGE,
    NO_HASH,
    TORN,
    Record,
    is_sealed,
    is_torn,
    parse,
    reading,
)


@dataclass(slots=True)
class Report:
    count: int = 0  # records that check out, up to the fault if there is one
    head: str = NO_HASH
    fault: str | None = None  # the first one; nothing after it can be trusted
    notes: list[str] = field(default_factory=list)  # traces of crashes, which are not faults
    found: dict[str, Record] = field(default_factory=dict)  # by the short hash asked for


def verify(path: Path, short_hashes: Iterable[str] = ()) -> Report:
    """Also finds the records whose hashes start with `short_hashes`. Raises `AuditError`."""
    report = Report()
    with reading(path):
        # The anchor is read first, so that a running bridge can only have added to the log since.
        anchored = _anchored(path)
        if path.exists():
            with path.open("rb") as log:
                report.fault = _walk(log, anchored or Head(), tuple(short_hashes), report)
        report.fault = report.fault or _fault_at_end(path, anchored, report.count)
    return report


def _anchored(path: Path) -> Head | None:
    for pause in (0, 0.01, 0.1):  # the bridge may be in the middle of writing it
        time.sleep(pause)
        unused = not path.exists() or not path.stat().st_size
        if anchor := read_anchor(path):
            return anchor.written
        if unused:
            return Head()
    return None


def _walk(
    lines: Iterator[bytes], anchored: Head, wanted: tuple[str, ...], report: Report
) -> str | None:
    for number, line in enumerate(lines, 1):
        if is_torn(line) and number > anchored.seq:
            report.notes.append(
                f"Line {number} is being written, or was torn by a crash. "
                "The next start sets a torn line aside."
            )
            return None
        if not line.endswith(b"\n"):
            return None  # cut off inside a record that the anchor knows of
        if not is_sealed(line) or not (record := parse(line)):
            return f"Line {number} was edited: it does not match its hash."
        if fault := _broken_link(record, number, report.head, lines):
            return fault
        if number == anchored.seq and record.hash != anchored.hash:
            return f"The log was rewritten: record {number} is not the one that the bridge wrote."
        if record.kind == TORN:
            report.notes.append(
                f"A crash tore a line before record {number}. "
                f"It is kept in {record.fields.get('file')}."
            )
        report.count, report.head = number, record.hash
        report.found.update((short, record) for short in wanted if record.hash.startswith(short))
    return None


def _broken_link(record: Record, number: int, prev: str, later: Iterator[bytes]) -> str | None:
    if record.seq < number:
        return f"Line {number} is out of order: it repeats record {record.seq}."
    if record.seq > number:
        if any(other.seq == number for other in filter(None, map(parse, later))):
            return f"Records were reordered: line {number} holds record {record.seq}."
        how = "cut off before a restart" if record.kind == DAMAGE else "removed"
        return f"{_span(number, record.seq - 1)} {how}."
    if record.prev != prev:
        return f"Line {number} does not follow from the line before it: one of them was replaced."
    if record.kind == DAMAGE:
        return f"Before record {number}, the bridge found that {record.fields.get('reason')}."
    return None


def _fault_at_end(path: Path, anchored: Head | None, count: int) -> str | None:
    if anchored is None:
        return f"{anchor_path(path).name} is missing or damaged, so the end may have been cut off."
    if count >= anchored.seq:
        return None
    if not path.exists():
        return f"The log was deleted. It had reached record {anchored.seq}."
    return f"{_span(count + 1, anchored.seq)} cut off the end."


def _span(first: int, last: int) -> str:
    return f"Record {first} was" if first == last else f"Records {first} to {last} were"
