"""`imbridge pause`."""

import click

from imbridge.cli.options import config_option
from imbridge.common.paths import Home
from imbridge.control.client import order, print_warning


@click.command("pause")
@config_option
def command(home: Home) -> None:
    """Hold all work: no turn starts, and no call is released.

    Requests are queued meanwhile. The pause outlasts a restart, and nobody can lift it from chat.
    """
    reply = order(home, "pause")
    click.echo("Paused. No turn starts and no call is released until `imbridge resume`.")
    if at_work := reply["at_work"]:
        click.echo(
            "What was already released goes on. `imbridge stop TASK` ends it. "
            f"At work: {', '.join(at_work)}."
        )
    print_warning(reply)
