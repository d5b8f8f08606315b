"""`imbridge tray`."""

import asyncio
import sys
from functools import partial
from importlib.util import find_spec

import click

from imbridge.cli.options import config_option
from imbridge.common.errors import failure
from imbridge.common.extras import install_command
from imbridge.common.paths import Home


@click.command("tray")
@config_option
def command(home: Home) -> None:
    """Show the bridge's state in the desktop's panel, with pause, resume and stop.

    It stays while the bridge restarts, and it decides no card.
    """
    if sys.platform != "linux":
        raise failure("The tray icon is supported only on Linux.")
    if not find_spec("dbus_fast"):
        raise failure(f"The tray icon needs an extra: {install_command('desktop')}")
    from imbridge.tray.tray import run_tray

    asyncio.run(run_tray(home, partial(click.echo, err=True)))
