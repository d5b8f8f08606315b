"""`imbridge status`."""

import json
from typing import Any

import click

from imbridge.cli.options import config_option
from imbridge.cli.table import print_table
from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.control.client import NotRunning, order


@click.command("status")
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(home: Home, as_json: bool) -> None:
    """Show connections, tasks, waiting cards and today's cost.

    Exits with 1 if the bridge is not running.
    """
    try:
        status = order(home, "status")
    except NotRunning:
        if as_json:
            click.echo(json.dumps({"running": False}))
        if home.membership.exists():
            raise failure(
                "This machine is a runner. `imbridge doctor` checks its link, and on the bridge "
                "`imbridge runner list` shows its state."
            ) from None
        raise
    if as_json:
        click.echo(json.dumps({"running": True, **status}, indent=2))
    else:
        _print_summary(status)
        _print_connections(status["connections"])
        if machines := status.get("machines"):
            click.echo()
            print_machines(machines)
        _print_work(status["tasks"], status["cards"])
        _print_left_running(status.get("left_running", []))


def _print_summary(status: dict[str, Any]) -> None:
    # Release 0.1.0 has one key, and fills it with whatever is installed at the time.
    running = status["version"] if "installed_version" in status else "0.1.0"
    click.echo(
        f"imbridge {running} on {status['host']}, process {status['pid']}, "
        f"up for {_span(status['uptime_seconds'])}."
    )
    if (installed := status.get("installed_version", status["version"])) != running:
        now = f"Version {installed} is installed" if installed else "Its files have gone"
        restart = "Restart the bridge; for a service, run `imbridge service install` again."
        click.secho(f"{now}. {restart}", fg="yellow", bold=True)
    click.echo(
        "Today: turns {turns}, tokens {tokens:,}, cost ${cost_usd:.2f}.".format(**status["today"])
    )
    if by := status["paused_by"]:
        click.secho(f"Paused by {by}. `imbridge resume` lifts that.", fg="yellow", bold=True)
    if warning := status.get("warning"):
        click.secho(warning, fg="yellow", bold=True)


def _print_connections(connections: list[dict[str, Any]]) -> None:
    def row(each: dict[str, Any]) -> tuple[str, ...]:
        age = each["last_sign_seconds"]
        state = ": ".join(filter(None, (each["state"], each["error"])))
        return (
            each["chat"],
            each["bot"] or "-",
            "never" if age is None else f"{_span(age)} ago",
            state,
        )

    click.echo()
    print_table(("CHAT", "BOT", "LAST SIGN", "STATE"), map(row, connections))
    if any(each["error"] for each in connections):
        click.echo("`imbridge doctor` says how to fix a connection.")


def print_machines(machines: list[dict[str, Any]]) -> None:
    rows = (
        (
            *(each["name"], each["state"], ", ".join(each["labels"]) or "-"),
            *(each["version"] or "-", "{turns}/{slots}".format(**each)),
            ", ".join(each["projects"]) or "-",
        )
        for each in machines
    )
    print_table(("RUNNER", "STATE", "LABELS", "VERSION", "TURNS", "PROJECTS"), rows)


def _print_work(tasks: list[dict[str, Any]], cards: list[dict[str, Any]]) -> None:
    if not (tasks or cards):
        click.echo("\nNo task is at work, and no card is waiting.")
    if tasks:
        click.echo()
        keys = ("id", "project", "agent", "creator", "queued", "state")
        heads = ("TASK", "PROJECT", "AGENT", "STARTED BY", "QUEUED", "STATE")
        print_table(heads, ([task[key] for key in keys] for task in tasks))
    if cards:
        click.echo()
        rows = (
            (
                card["code"],
                card["task"] or "-",
                _span(card["expires_in_seconds"]),
                card["tool"] or card["kind"],
            )
            for card in cards
        )
        print_table(("CARD", "TASK", "EXPIRES IN", "ABOUT"), rows)


def _print_left_running(processes: list[dict[str, Any]]) -> None:
    if processes:
        click.echo()
        rows = (
            (p["task"], ", ".join(map(str, p["ports"])) or "-", p["command"]) for p in processes
        )
        print_table(("TASK", "PORTS", "LEFT RUNNING"), rows)


def _span(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"
