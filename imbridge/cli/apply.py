"""`imbridge apply`: bring a task's changes into the owner's folder."""

import asyncio

import click

from approvals_cards import make_visible
from imbridge.cli.options import config_option
from imbridge.common.paths import Home
from imbridge.runner.workspace.applying import apply_task
from imbridge.runner.workspace.opening import find_task


@click.command("apply")
@config_option
@click.argument("task")
def command(home: Home, task: str) -> None:
    """Put the changes that TASK has delivered into your files, all or none.

    TASK is the id that the chat shows, or its branch. Your own edits stay, nothing is staged or
    committed, and the bridge need not be running. It lists what it changes, and asks nothing.
    """
    files = asyncio.run(apply_task(find_task(home, task)))
    for file, what in files.items():
        click.echo(f"{what:<8} {make_visible(file)}")
    if files:
        click.echo(f"Applied the changes to {len(files)} file{'s' * (len(files) > 1)}.")
    else:
        click.echo("Your files have these changes already.")
