"""`imbridge run`."""

import asyncio
import json
import os
import stat
import sys
from dataclasses import asdict

import click

from approvals_cards import make_visible
from imbridge.api import Client, Result, Task
from imbridge.cli.main import Exit
from imbridge.cli.scripting import EXIT_CODES, exit_for, interruptible, script_options
from imbridge.common.errors import failure

_LARGEST_INPUT = 10**6


@click.command("run", epilog=EXIT_CODES)
@script_options
@click.option("--project", help="By default, the room's first.")
@click.option("--base", metavar="REF", help="Start from this branch.")
@click.option("--key", help="The same key gives the same task, so a retry starts no second one.")
@click.option("--wait", is_flag=True, help="Wait for the result, and print it.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.argument("words", metavar="[TEXT]", nargs=-1)
def command(
    client: Client,
    project: str | None,
    base: str | None,
    key: str | None,
    wait: bool,
    as_json: bool,
    words: tuple[str, ...],
) -> None:
    """Start a task on the running bridge, and print its id.

    Piped input is the text if there is no TEXT. Otherwise the agent gets it as a quote:

    \b
      make test 2>&1 | imbridge run --room slack:C01ABC --wait 'Fix this'

    Interrupting --wait stops the task.
    """
    text, piped = " ".join(words), _piped()
    if not (text or piped).strip():
        raise click.UsageError("Give the task's text, as an argument or through a pipe.")
    quotes = [piped] if text and piped.strip() else []

    async def run() -> Task | Result:
        task = await client.submit(
            text or piped, project=project, key=key, base=base, quotes=quotes
        )
        return await _result(task) if wait else task

    outcome = interruptible(run)
    if isinstance(outcome, Task):
        click.echo(json.dumps({"task": outcome.id}) if as_json else outcome.id)
        return
    if as_json:
        click.echo(json.dumps(asdict(outcome), ensure_ascii=False))
    else:
        _print(outcome)
    sys.exit(Exit.DONE if outcome else exit_for(outcome.state))


async def _result(task: Task) -> Result:
    try:
        return await task.result()
    except asyncio.CancelledError:
        await task.stop()
        raise


def _piped() -> str:
    """A terminal, or a socket that a service manager left open, would never end."""
    mode = os.fstat(sys.stdin.fileno()).st_mode if sys.stdin else 0
    if not (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)):
        return ""
    if len(content := sys.stdin.buffer.read(_LARGEST_INPUT + 1)) > _LARGEST_INPUT:
        raise failure("The input is over 1 MB. Pipe its end, with `tail -c 500000`.")
    return content.decode("utf-8-sig", errors="replace")


def _print(result: Result) -> None:
    """The answer alone goes to standard output. No escape sequence reaches the terminal."""
    if result.answer:
        click.echo(make_visible(result.answer.rstrip()))
    ending = f"Task {result.task}: {result.state}."
    for line in filter(None, (result.report, result.pull_request, ending)):
        click.echo(make_visible(line), err=True)
