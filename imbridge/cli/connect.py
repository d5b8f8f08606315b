"""`imbridge connect`."""

import asyncio
import logging
import signal
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from imbridge.bridge.bridge import Bridge, running_bridge
from imbridge.cli.logs import configure_logging
from imbridge.cli.options import config_option
from imbridge.common.errors import misconfigured
from imbridge.common.paths import Home
from imbridge.config.load import embedded_config, is_configured, load_config, load_console
from imbridge.config.model import Config
from imbridge.control.server import serving_control
from imbridge.plugins.manifests import agent_manifests, chat_manifests
from imbridge.ports.manifest import PluginManifest
from imbridge.ports.phrase import Problem
from imbridge.service.notify import feed_watchdog, notify
from imbridge.text.masking import Masker
from imbridge.util.background import Background

log = logging.getLogger(__name__)


@click.command("connect")
@config_option
@click.option("--log-json", is_flag=True, help="Log one JSON object a line.")
@click.option("-v", "--verbose", is_flag=True, help="Log more.")
def command(home: Home, log_json: bool, verbose: bool) -> None:
    """Run the bridge.

    With no configuration, this opens a chat in this terminal that works on the current folder.
    SIGHUP reloads the configuration. SIGTERM and Ctrl-C stop it cleanly.
    """
    configured = is_configured(home)
    load = partial(load_config, home) if configured else partial(_terminal_default, home)
    config = load()
    masker = Masker(config.secrets)
    level = logging.WARNING if config.uses_terminal else logging.INFO
    configure_logging(masker.mask, json=log_json, level=logging.DEBUG if verbose else level)
    if not configured:
        _greet(config)
    asyncio.run(_run(config, home, masker, load))


def _terminal_default(home: Home) -> Config:
    return replace(embedded_config(Path.cwd()), console=load_console(home))


def _greet(config: Config) -> None:
    (project,) = config.projects.values()
    if project.agent == "shell":
        advice = (
            "No coding agent was found, so only commands work: try `!ls`.\n"
            f"To add one, install {_titles(agent_manifests())}, and log in."
        )
    else:
        advice = f"Tell {project.agent} what to do, or run a command with `!ls`."
    if config.console:
        advice += "\nFor the web console, run `imbridge console` in another terminal."
    click.echo(
        f"imbridge works on {project.path}. Risky steps wait for your approval.\n{advice}\n"
        "`help` lists the rest, and Ctrl-D ends. "
        f"`imbridge init` sets up {_titles(chat_manifests())}.\n",
        err=True,
    )


def _titles(manifests: Mapping[str, PluginManifest]) -> str:
    titles = [each.title for each in manifests.values() if each.title and each.rank is not None]
    return " or ".join(filter(None, [", ".join(titles[:-1]), *titles[-1:]]))


async def _run(config: Config, home: Home, masker: Masker, load: Callable[[], Config]) -> None:
    background = Background()
    async with running_bridge(config, home, masker) as bridge, serving_control(bridge, home, load):
        loop, ending = asyncio.get_running_loop(), bridge.connections.none_left
        loop.add_signal_handler(signal.SIGTERM, ending.set)
        loop.add_signal_handler(signal.SIGINT, ending.set)
        if config.uses_terminal:  # there it means that the terminal was closed
            loop.add_signal_handler(signal.SIGHUP, ending.set)
        else:
            loop.add_signal_handler(signal.SIGHUP, lambda: background.start(_reload(bridge, load)))
        _warn_if_closed(bridge)
        notify("READY=1")
        background.start(feed_watchdog())
        await ending.wait()
        notify("STOPPING=1")
        await background.close()
        connections = bridge.connections.all
    if all(connection.state == "refused" for connection in connections):
        raise misconfigured("\n".join(masker.mask(each.error) for each in connections))


def _warn_if_closed(bridge: Bridge) -> None:
    for name in bridge.chats_without_approver():
        log.warning("Nobody can approve on %s yet. `imbridge pair` lets someone in.", name)
    if bridge.control.is_paused:
        log.warning("The bridge is paused. `imbridge resume` lifts that.")


async def _reload(bridge: Bridge, load: Callable[[], Config]) -> None:
    try:
        await bridge.reload(load)
    except Problem as problem:
        log.error("Keeping the last good configuration. %s", problem)
