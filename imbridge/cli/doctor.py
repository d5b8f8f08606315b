"""`imbridge doctor`."""

import asyncio
import logging
from pathlib import Path

import click

from imbridge.cli.options import config_option
from imbridge.config.load import embedded_config, is_configured, load_config
from imbridge.config.model import Config
from imbridge.doctor.agents import check_agent
from imbridge.doctor.chats import examine_chat
from imbridge.doctor.machine import check_account, check_files, check_project
from imbridge.doctor.report import Report, warning
from imbridge.logs import configure_logging
from imbridge.masking import Masker
from imbridge.paths import Home
from imbridge.ports.chat import Finding


@click.command("doctor")
@config_option
@click.pass_context
def command(ctx: click.Context, home: Home) -> None:
    """Check everything, and say how to fix what fails.

    To test its login, each agent is sent one tiny prompt, with every tool call denied.
    Exits with 0 if there are only warnings.
    """
    if is_configured(home):
        config = load_config(home)
        source = Finding(True, f"{home.config_file} is valid")
    else:
        config = embedded_config(Path.cwd())
        source = warning("there is none, so this checks the terminal chat", "Run `imbridge init`.")
    mask = Masker(config.secrets).mask
    configure_logging(mask, json=False, level=logging.ERROR)
    report = Report(mask)
    report.section("Configuration", [source, *check_files(home, config)])
    report.section("Account", check_account(Path.home()))
    asyncio.run(_check_chats(report, config))
    asyncio.run(_check_projects(report, config, home))
    click.echo(f"\nFailures: {report.failures}. Warnings: {report.warnings}.")
    if report.failures:
        ctx.exit(1)


async def _check_chats(report: Report, config: Config) -> None:
    for name, settings in config.chats.items():
        report.section(f"Chat {name}", [])
        report.add((await examine_chat(name, settings)).findings)


async def _check_projects(report: Report, config: Config, home: Home) -> None:
    for name, project in config.projects.items():
        failures = report.failures
        report.section(f"Project {name}", check_project(project))
        if report.failures > failures:
            continue  # its agents would only fail for the same reason
        for agent in dict.fromkeys((project.agent, *project.agents)):
            async for finding in check_agent(agent, project, config, home):
                report.add([finding])
