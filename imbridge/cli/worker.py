"""`imbridge runner join` and `start`, on a runner's own machine."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from imbridge.cli.logs import configure_logging
from imbridge.cli.options import config_option
from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.config.load import load_runner_config
from imbridge.config.model import Config
from imbridge.fleet import import_nats, require_extra
from imbridge.ports.phrase import Problem
from imbridge.service.notify import feed_watchdog, notify
from imbridge.text.masking import Masker
from imbridge.util.background import Background

if TYPE_CHECKING:
    from imbridge.fleet.worker.worker import Worker

log = logging.getLogger(__name__)

_LONGEST_TOKEN = 8192
_EXAMPLE = '[projects.NAME]\npath = "~/work/NAME"\nlevel = "contained"'


@click.command()
@config_option
@click.option("--replace", is_flag=True, help="Leave the bridge that this machine has joined.")
def join(home: Home, replace: bool) -> None:
    """Make this machine's key, and join a bridge. Reads the token from standard input."""
    require_extra()
    from imbridge.fleet.link.invitation import Invitation
    from imbridge.fleet.worker import joining
    from imbridge.fleet.worker.membership import Membership

    if sys.stdin.isatty():
        token = click.prompt("Paste the token", hide_input=True, err=True)
    else:
        token = sys.stdin.buffer.read(_LONGEST_TOKEN).decode(errors="replace")
    invitation = Invitation.from_token(token)
    if home.membership.exists() and not replace:
        before = Membership.read(home)
        if before.bridge_key != invitation.bridge_key.hex():
            raise failure(
                f"This machine works for another bridge, at {before.url}. `--replace` leaves that "
                "one. To work for both, give each runner an IMBRIDGE_HOME of its own."
            )
    configure_logging(str, json=False, level=logging.ERROR)
    membership = asyncio.run(joining.join(invitation, home))
    click.echo(f"Joined {membership.url} as {membership.name}.")
    if not home.config_file.exists():
        click.echo(f"Name the projects that it may work on, in {home.config_file}:\n\n{_EXAMPLE}\n")
    click.echo("`imbridge runner start` takes work, and `imbridge service install` keeps it up.")


@click.command()
@config_option
@click.option("--log-json", is_flag=True, help="Log one JSON object a line.")
@click.option("-v", "--verbose", is_flag=True, help="Log more.")
def start(home: Home, log_json: bool, verbose: bool) -> None:
    """Work for the bridge that this machine has joined.

    SIGHUP reloads the configuration. SIGTERM and Ctrl-C let the running turns finish, and a
    second one stops them.
    """
    require_extra()
    from imbridge.fleet.worker.membership import Membership

    membership, load = Membership.read(home), partial(load_runner_config, home)
    config = load()
    import_nats(websocket=membership.url.startswith("ws"))
    from imbridge.fleet.worker.worker import Worker

    masker = Masker((*config.secrets, membership.seed))
    configure_logging(masker.mask, json=log_json, level=logging.DEBUG if verbose else logging.INFO)

    def reload() -> Config:
        masker.add((config := load()).secrets)
        return config

    async def run() -> None:
        await _run(Worker(home, membership, config), reload)

    asyncio.run(run())


async def _run(worker: "Worker", load: Callable[[], Config]) -> None:
    background, loop = Background(), asyncio.get_running_loop()
    stops = (signal.SIGTERM, signal.SIGINT)

    def drain() -> None:
        notify("STOPPING=1")
        background.start(worker.drain())
        for number in stops:
            loop.add_signal_handler(number, worker.stop)

    for number in stops:
        loop.add_signal_handler(number, drain)
    loop.add_signal_handler(signal.SIGQUIT, worker.stop)
    loop.add_signal_handler(signal.SIGHUP, lambda: background.start(_reload(worker, load)))
    background.start(feed_watchdog())
    try:
        await worker.run(partial(notify, "READY=1"))
    finally:
        await background.close()


async def _reload(worker: "Worker", load: Callable[[], Config]) -> None:
    try:
        await worker.reload(load)
    except Problem as problem:
        log.error("Keeping the last good configuration. %s", problem)
