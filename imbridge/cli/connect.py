"""`imbridge connect`."""

import asyncio
import gc
import logging
import signal
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import click

from imbridge.api import Bridge
from imbridge.cli.logs import configure_logging
from imbridge.cli.options import config_option
from imbridge.common.paths import Home
from imbridge.config.hosted import Source
from imbridge.config.load import embedded_config, is_configured, load_config, load_console
from imbridge.config.model import Config
from imbridge.plugins.manifests import agent_manifests, chat_manifests
from imbridge.ports.manifest import PluginManifest
from imbridge.ports.phrase import Problem
from imbridge.service.notify import feed_watchdog, notify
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
    # Nearly all that the start makes will stay, so it is not searched for garbage, now or later.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    configured = is_configured(home)
    load = partial(load_config, home) if configured else partial(_terminal_default, home)
    config = load()
    bridge = Bridge(Source(home, config, load))
    level = logging.WARNING if config.uses_terminal else logging.INFO
    configure_logging(bridge.mask, json=log_json, level=logging.DEBUG if verbose else level)
    _import_core_and_preload(config)
    if not configured:
        _greet(config)
    asyncio.run(_run(bridge, in_terminal=config.uses_terminal))


def _import_core_and_preload(config: Config) -> None:
    """Importing aiohttp is mostly reading certificates, which can run on another core.

    A package that fails here fails again for its adapter, which says why.
    """
    used = {settings.adapter or name for name, settings in config.chats.items()}
    with ThreadPoolExecutor(max_workers=1) as thread:
        for name in used:
            for package in chat_manifests()[name].preload:
                thread.submit(import_module, package)
        import_module("imbridge.bridge.bridge")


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


async def _run(bridge: Bridge, *, in_terminal: bool) -> None:
    background = Background()
    async with bridge:
        gc.freeze()
        gc.enable()
        loop, serving = asyncio.get_running_loop(), asyncio.create_task(bridge.wait())
        loop.add_signal_handler(signal.SIGTERM, serving.cancel)
        loop.add_signal_handler(signal.SIGINT, serving.cancel)
        if in_terminal:  # there it means that the terminal was closed
            loop.add_signal_handler(signal.SIGHUP, serving.cancel)
        else:
            loop.add_signal_handler(signal.SIGHUP, lambda: background.start(_reload(bridge)))
        notify("READY=1")
        background.start(feed_watchdog())
        await asyncio.wait([serving])
        notify("STOPPING=1")
        await background.close()
    if not serving.cancelled():
        serving.result()


async def _reload(bridge: Bridge) -> None:
    try:
        await bridge.reload()
    except Problem as problem:
        log.error("Keeping the last good configuration. %s", problem)
