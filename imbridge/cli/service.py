"""`imbridge service`."""

import os
import shutil
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

import click

from imbridge.cli.options import config_option
from imbridge.common.errors import Misconfigured, misconfigured
from imbridge.common.paths import Home
from imbridge.plugins.manifests import agent_manifests
from imbridge.ports.phrase import Problem, phrase
from imbridge.service.launchd import Launchd
from imbridge.service.manager import Job, Manager
from imbridge.service.systemd import Systemd

if TYPE_CHECKING:
    from imbridge.config.model import Config

# An agent's own settings can name any variable, and these are the usual names.
_OF_ANY_PROVIDER = ("*_API_KEY", "*_AUTH_TOKEN", "*_BASE_URL")


@click.group("service")
def command() -> None:
    """Keep the bridge running in the background, with systemd or launchd."""


@command.command()
@config_option
def install(home: Home) -> None:
    """Start the bridge now and at every login, or the runner if this machine is one.

    Run it again after moving imbridge or an agent, since the service keeps today's PATH.
    """
    manager = _manager(home)
    job = Job.for_bridge(home)
    config = _unattended_config(home, job)
    home.create()
    advice = manager.install(job)
    click.echo(f"Installed {manager.file} and started it.\n{advice}")
    if keys := _left_behind(config, job):
        click.echo(
            f"The service does not get this shell's {', '.join(keys)}. If your agent needs one, "
            f'put it in {home.env_file} and add env = {{ NAME = {{ env = "NAME" }} }} to its table.'
        )
    state = "doctor" if home.membership.exists() else "status"
    click.echo(f"Next: `imbridge {state}`, or `imbridge service logs`.")


@command.command()
def uninstall() -> None:
    """Stop and remove the service. Configuration, tasks and audit log stay."""
    manager = _manager(Home.locate())
    if manager.file.exists():
        manager.uninstall()
        click.echo(f"Stopped the service and removed {manager.file}.")
    else:
        click.echo("The service is not installed.")


@command.command()
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
@click.option("-n", "--lines", type=click.IntRange(0), default=100, show_default=True)
def logs(follow: bool, lines: int) -> None:
    """Print the service's log."""
    manager = _manager(Home.locate())
    if not manager.file.exists():
        click.echo("`imbridge service install` has not set up a service on this account.", err=True)
    argv = manager.logs_command(lines, follow)
    os.execvp(argv[0], argv)


def _manager(home: Home) -> Manager:
    if shutil.which("launchctl"):
        return Launchd(home.state / "service.log")
    if shutil.which("systemctl"):
        return Systemd()
    raise Problem(
        phrase("There is no systemd or launchd here. Have your supervisor run `imbridge connect`.")
    )


def _left_behind(config: "Config", job: Job) -> list[str]:
    """The shell's variables that an agent or a project would get from `imbridge connect` here."""
    globs = [*_OF_ANY_PROVIDER, *(g for each in config.projects.values() for g in each.pass_env)]
    given = set(job.env)
    for name, agent in config.agents.items():
        given.update(agent.env)
        if manifest := agent_manifests().get(agent.adapter or name):
            globs += manifest.provider_variables
    return sorted(
        name
        for name, value in os.environ.items()
        if value and name not in given and any(fnmatchcase(name, glob) for glob in globs)
    )


def _unattended_config(home: Home, job: Job) -> "Config":
    """The service must run on the configuration that the owner sees from this shell."""
    from imbridge.config.load import load_own_config

    config = load_own_config(home)
    if config.uses_terminal:
        raise misconfigured("A service has no terminal to chat in. `imbridge init` adds a bot.")
    advice = f"A service does not get this shell's variables. Put them in {home.env_file}."
    try:
        unattended = load_own_config(home, job.env)
    except Misconfigured as mistakes:
        raise misconfigured(f"{advice} Without them, {mistakes}") from None
    if replace(unattended, secrets=()) != replace(config, secrets=()):
        raise misconfigured(f"{advice} Without them, the configuration would be different.")
    return config
