"""`imbridge audit`: read the audit log, and check that it is whole."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import click

from approvals_cards import make_visible
from imbridge import audit
from imbridge.audit import Record
from imbridge.cli.options import config_option
from imbridge.common.paths import Home

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_ROW = "{:<19}  {:<12}  {:<8}  {:<6}  {:<20}  {}"
_LONGEST_CELL = 200


def _moment(_ctx: click.Context, option: click.Parameter, typed: str | None) -> datetime | None:
    if typed is None:
        return None
    text = typed.strip()
    try:
        if ago := re.fullmatch(r"(\d+) ?([smhdw])", text.lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        moment = datetime.fromisoformat(text.upper())
        if option.name == "until" and len(text) <= len("2026-01-31"):
            moment = datetime.combine(moment, datetime.max.time())
        return moment.astimezone()
    except (ValueError, OverflowError) as error:
        examples = "2026-01-31, '2026-01-31 14:00' or 2h"
        raise click.BadParameter(f"{typed!r} is not a time such as {examples}.") from error


def _short_hashes(_ctx: click.Context, _param: click.Parameter, typed: Iterable[str]) -> list[str]:
    hashes = [text.strip().lower() for text in typed]
    for text in hashes:
        if not re.fullmatch("[0-9a-f]{6,64}", text):
            raise click.BadParameter(f"{text!r} is not a hash of 6 to 64 hexadecimal digits.")
    return hashes


@click.group("audit")
def command() -> None:
    """Read and verify the audit log."""


@command.command()
@config_option
@click.argument("hashes", metavar="[HASH]...", nargs=-1, callback=_short_hashes)
def verify(home: Home, hashes: list[str]) -> None:
    """Exit 0 if the chain is whole.

    Each HASH, as a decided card shows it, must also be in the chain. That proves that the log
    up to that record is the one that the bridge wrote.
    """
    with _plain_errors():
        report = audit.verify(home.audit_log, hashes)
    for note in report.notes:
        click.echo(_one_line(note))
    if report.fault:
        click.echo(_one_line(f"The audit log is broken. {report.fault}"))
    elif report.count:
        count = f"{report.count:,} record{'s' * (report.count != 1)}"
        click.echo(f"The audit log is whole: {count}, ending in {report.head[:12]}.")
    else:
        click.echo(f"The audit log is whole: there are no records yet in {home.audit_log}.")
    for short in hashes:
        if record := report.found.get(short):
            click.echo(f"{short} is record {record.seq}:\n{_row(record)}")
        else:
            click.echo(f"{short} is not in the chain{' before that' if report.fault else ''}.")
    if report.fault or set(hashes) - report.found.keys():
        raise SystemExit(1)


@command.command()
@config_option
@click.option("--task", metavar="ID", help="Only this task.")
@click.option("--person", metavar="[CHAT:]ID", help="Only what this person asked for or decided.")
@click.option("--since", metavar="TIME", callback=_moment, help="A date, a time, or an age: 2h.")
@click.option(
    "--until", metavar="TIME", callback=_moment, help="As --since; a date is a whole day."
)
@click.option("--json", "as_json", is_flag=True, help="Print whole records, one on each line.")
def show(
    home: Home,
    task: str | None,
    person: str | None,
    since: datetime | None,
    until: datetime | None,
    as_json: bool,
) -> None:
    """List records, oldest first."""
    chosen = (
        record
        for record in audit.records(home.audit_log)
        if (task is None or str(record.fields.get("task")).lower() == task.strip().lower())
        and (person is None or record.involves(person.strip()))
        and (since is None or record.time >= since)
        and (until is None or record.time <= until)
    )
    with _plain_errors():
        for line in map(_json, chosen) if as_json else _table(chosen):
            print(line)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except audit.AuditError as error:
        raise click.ClickException(str(error)) from error


def _json(record: Record) -> str:
    return json.dumps(record.as_json())  # ASCII only, so no control character gets through


def _table(chosen: Iterator[Record]) -> Iterator[str]:
    if first := next(chosen, None):
        yield _ROW.format("TIME", "HASH", "KIND", "TASK", "PERSON", "DETAILS")
        yield _row(first)
        yield from map(_row, chosen)
    else:
        yield "No records match."


def _row(record: Record) -> str:
    cells = {name: ", ".join(record.items(name)) for name in record.fields}
    task, person = cells.pop("task", ""), cells.pop("person", "")
    details = "  ".join(f"{name}={_shortened(text)}" for name, text in cells.items() if text)
    time = f"{record.time.astimezone():%Y-%m-%d %H:%M:%S}"
    row = _ROW.format(time, record.hash[:12], record.kind, task or "-", person or "-", details)
    return _one_line(row).rstrip()


def _shortened(text: str) -> str:
    shown = text[:_LONGEST_CELL]
    if not re.fullmatch(r"[\w.:/@-]+", shown):  # so that a value cannot pass for another field
        shown = json.dumps(shown, ensure_ascii=False)
    more = len(text) - _LONGEST_CELL
    return f"{shown}…(+{more:,})" if more > 0 else shown


def _one_line(text: str) -> str:
    return make_visible(text).replace("\n", r"\n").replace("\t", r"\t")
