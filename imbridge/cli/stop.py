"""`imbridge stop`."""

import click

from imbridge.cli.options import config_option, task_argument
from imbridge.common.paths import Home
from imbridge.control.client import order, print_warning


@click.command("stop")
@config_option
@task_argument
def command(home: Home, task: str) -> None:
    """Stop TASK: its turn, waiting cards, queued requests, wake-ups, subtasks and servers.

    Its files and its session stay. To end the bridge itself, press Ctrl-C where it runs, or stop
    its service.
    """
    reply = order(home, "stop", task=task)
    click.echo(f"Stopped task {task}.")
    print_warning(reply)
