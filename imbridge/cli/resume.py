"""`imbridge resume`."""

import click

from imbridge.cli.options import config_option
from imbridge.common.paths import Home
from imbridge.control.client import order, print_warning


@click.command("resume")
@config_option
def command(home: Home) -> None:
    """Carry on after a pause, whether you or an approver made it."""
    reply = order(home, "resume")
    click.echo("Resumed." if reply["was_paused"] else "The bridge was not paused.")
    print_warning(reply)
