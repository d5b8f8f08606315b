"""`imbridge runner`: the commands for the bridge's machine. `cli/worker.py` has the other two."""

import json
import re
from contextlib import closing
from dataclasses import asdict
from typing import Any

import click

from imbridge.audit import AuditError, AuditLog
from imbridge.cli import worker
from imbridge.cli.options import config_option
from imbridge.cli.pair import lifetime
from imbridge.cli.status import print_machines
from imbridge.common.errors import failure, misconfigured
from imbridge.common.paths import Home
from imbridge.config.fleet import RUNNER_NAME, is_among
from imbridge.config.load import load_config
from imbridge.control.client import NotRunning, order
from imbridge.fleet import require_extra
from imbridge.ports.runner import MachineStatus
from imbridge.store import Store

_MOST_LABELS = 32


def _name(_ctx: click.Context, _parameter: click.Parameter, typed: str) -> str:
    if not re.fullmatch(RUNNER_NAME, name := typed.strip().lower()):
        raise click.BadParameter("use up to 32 letters, digits, - and _.")
    return name


def _labels(ctx: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> tuple[str, ...]:
    labels = {_name(ctx, option, label) for each in typed for label in each.split(",")}
    if len(labels) > _MOST_LABELS:
        raise click.BadParameter(f"give at most {_MOST_LABELS}.")
    return tuple(sorted(labels))


@click.group("runner", commands=[worker.join, worker.start])
def command() -> None:
    """Run tasks on other machines, which only dial out.

    `join` and `start` are for such a machine. The rest are for the bridge's.
    """


@command.command()
@config_option
@click.argument("name", callback=_name)
@click.option(
    "--label", "labels", multiple=True, callback=_labels, help="For `runners`; may be repeated."
)
@click.option(
    "--minutes",
    type=float,
    default=60,
    show_default=True,
    callback=lifetime,
    help="How long the token lasts.",
)
def invite(home: Home, name: str, labels: tuple[str, ...], minutes: float) -> None:
    """Print a one-time token, with which a machine joins as NAME."""
    if not (config := load_config(home)).fleet:
        raise misconfigured(f"There are no runners without a [fleet] table in {home.config_file}.")
    require_extra()
    from imbridge.fleet.hub import roster

    with closing(Store(home)) as store:
        invitation = roster.invite(store, home, config.fleet, name, labels, 60 * minutes)
    is_running = _announce(home, "runner invited", name, labels)
    click.echo(invitation.as_token())
    advice = [
        f"On that machine, run `imbridge runner join` and paste this token. It works once, within "
        f"{minutes:g} min, and leads to {invitation.url}."
    ]
    if not is_running:
        advice.append("The bridge is not running. Start it first, with `imbridge connect`.")
    if not any(is_among(each.runners, name, labels) for each in config.projects.values()):
        advice.append(f'No project goes there yet. Add runners = ["{name}"] to one.')
    click.echo("\n".join(advice), err=True)


@command.command()
@config_option
@click.argument("name", callback=_name)
@click.argument("labels", nargs=-1, callback=_labels)
def label(home: Home, name: str, labels: tuple[str, ...]) -> None:
    """Replace the labels of NAME. They decide which projects' tasks it gets."""
    require_extra()
    from imbridge.fleet.hub import roster

    with closing(Store(home)) as store:
        roster.relabel(store, name, labels)
    _announce(home, "runner labelled", name, labels)
    click.echo(f"Labels of {name}: {', '.join(labels) or 'none'}.")


@command.command()
@config_option
@click.argument("name", callback=_name)
def remove(home: Home, name: str) -> None:
    """Cut NAME off at once, or withdraw its invitation. Its files stay on its machine."""
    require_extra()
    from imbridge.fleet.hub import roster

    with closing(Store(home)) as store:
        roster.remove(store, name)
    _announce(home, "runner removed", name, ())
    click.echo(f"Removed {name}.")


@command.command("list")
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def list_runners(home: Home, as_json: bool) -> None:
    """Show each runner's state, labels, version and load."""
    try:
        machines = order(home, "runners")["machines"]
    except NotRunning:
        machines = _stored(home)
    if as_json:
        click.echo(json.dumps(machines, indent=2))
    elif machines:
        print_machines(machines)
    else:
        click.echo("There are no runners. `imbridge runner invite NAME` adds one.")


def _stored(home: Home) -> list[dict[str, Any]]:
    if not home.database.exists():
        return []
    with closing(Store(home)) as store:
        return [
            asdict(
                MachineStatus(
                    r.name, "invited" if r.invited_until else "offline", r.labels, r.version
                )
            )
            for r in store.runners.all()
        ]


def _announce(home: Home, action: str, name: str, labels: tuple[str, ...]) -> bool:
    """To the bridge, and to the audit log. False if the bridge is not running."""
    try:
        order(home, "runners")
    except NotRunning:
        return False
    finally:
        try:
            with closing(AuditLog(home.audit_log, str)) as audit:
                audit.append("admin", action=action, person="owner", machine=name, labels=labels)
        except AuditError as error:
            raise failure(f"That is done, but could not be recorded: {error}") from error
    return True
