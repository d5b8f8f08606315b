"""`imbridge reload`."""

import click

from imbridge.cli.options import config_option
from imbridge.common.errors import Misconfigured, misconfigured
from imbridge.common.paths import Home
from imbridge.control.client import order


@click.command("reload")
@config_option
def command(home: Home) -> None:
    """Read the configuration again, without losing any work.

    If it has a mistake, the bridge keeps the last good one and this says why.
    """
    try:
        order(home, "reload")
    except Misconfigured as mistake:
        raise misconfigured(f"The bridge keeps its last good configuration. {mistake}") from None
    click.echo("Reloaded. `imbridge status` shows the connections.")
