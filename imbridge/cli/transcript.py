"""`imbridge tasks show`: one task's events."""

import json
import time
from contextlib import closing
from dataclasses import asdict
from datetime import datetime
from textwrap import indent

import click

from approvals_cards import make_visible
from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.store import Store
from imbridge.store.events import TaskEvent
from imbridge.text.amounts import dollars, tokens

_POLL_SECONDS = 0.2


def print_events(home: Home, task: str, *, as_json: bool, follow: bool) -> None:
    unknown = failure(f"There is no task {task}. `imbridge tasks` lists them.")
    if not home.database.exists():
        raise unknown
    with closing(Store(home)) as store:
        if not store.tasks.get(task):
            raise unknown
        number = 0
        while True:
            for event in store.events.after(task, number):
                click.echo(json.dumps(asdict(event)) if as_json else _described(event))
                number = event.number
            if not follow:
                break
            time.sleep(_POLL_SECONDS)
    if not (number or as_json):
        click.echo(f"Nothing has been recorded of task {task}.")


def _described(event: TaskEvent) -> str:
    figures = (
        f"{event.seconds:.1f} s" if event.seconds else "",
        str(tokens(event.tokens)) if event.tokens else "",
        dollars(event.cost_usd) if event.cost_usd else "",
    )
    details = ", ".join(filter(None, (event.tool, event.outcome, event.person, *figures)))
    moment = datetime.fromtimestamp(event.at)
    heading = f"{event.number:>4}  {moment:%F %T}  {event.kind:<8}  {' '.join(details.split())}"
    return make_visible(f"{heading.rstrip()}\n{indent(event.text, ' ' * 6)}".rstrip())
