"""`imbridge doctor`."""

import asyncio
import logging
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import click

from imbridge.cli.logs import configure_logging
from imbridge.cli.options import config_option
from imbridge.cli.roster import paired_people
from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.common.values import Member
from imbridge.config.load import embedded_config, is_configured, load_config, load_runner_config
from imbridge.config.model import Config
from imbridge.control.client import NotRunning, order
from imbridge.delivery.compose import Composer
from imbridge.doctor.agents import check_agent
from imbridge.doctor.card import try_card
from imbridge.doctor.chats import examine_chat
from imbridge.doctor.containment import check_containment
from imbridge.doctor.copies import check_copy
from imbridge.doctor.forges import check_forge
from imbridge.doctor.machine import check_account, check_files, check_project
from imbridge.doctor.people import approvers_by_chat, check_approvers, check_rules
from imbridge.doctor.report import DoctorReport, warning
from imbridge.doctor.screens import check_screens
from imbridge.doctor.tray import check_tray, on_a_desktop
from imbridge.doctor.voice import check_voice
from imbridge.ports.chat import Finding
from imbridge.ports.phrase import Problem
from imbridge.store import Store
from imbridge.store.people import Role
from imbridge.text.masking import Masker
from imbridge.util.locks import exclusive

Approvers = dict[str, list[str]]


@click.command("doctor")
@config_option
@click.option(
    "--send-card",
    is_flag=True,
    help="Also post a real card in each chat, and wait for an approver's click. "
    "Stop the bridge first.",
)
@click.pass_context
def command(ctx: click.Context, home: Home, send_card: bool) -> None:
    """Check everything, and say how to fix what fails.

    To test its login, each agent is sent one tiny prompt, with every tool call denied.
    A project's `setup` and `check` are run in a trial copy, in the sandbox.
    Exits with 0 if there are only warnings.
    """
    if is_runner := home.membership.exists():
        config = load_runner_config(home)
        source = Finding(True, f"{home.config_file} is valid, for a runner")
    elif is_configured(home):
        config = load_config(home)
        source = Finding(True, f"{home.config_file} is valid")
    else:
        config = embedded_config(Path.cwd())
        source = warning("there is none, so this checks the terminal chat", "Run `imbridge init`.")
    mask = Masker(config.secrets).mask
    configure_logging(mask, json=False, level=logging.ERROR)
    report = DoctorReport(mask)
    report.section("Configuration", [source, *check_files(home, config)])
    report.section("Account", check_account(Path.home()))
    approvers = approvers_by_chat(config, _paired(report, home))
    signed_in = asyncio.run(_check_chats(report, config, home, approvers))
    if is_runner or config.fleet:
        asyncio.run(_check_runners(report, config, home))
    asyncio.run(_check_projects(report, config, home, approvers))
    if config.voice:
        report.section("Voice", check_voice(config.voice, home))
    if on_a_desktop():
        report.section("Tray", check_tray(has_console=bool(config.console)))
    if send_card:
        _send_cards(report, config, home, {name: approvers[name] for name in signed_in})
    click.echo(f"\nFailures: {report.failures}. Warnings: {report.warnings}.")
    if report.failures:
        ctx.exit(1)
    start = (
        "`imbridge runner start` takes work" if is_runner else "`imbridge connect` runs the bridge"
    )
    click.echo(f"{start}, and `imbridge service install` keeps it up.")


def _paired(report: DoctorReport, home: Home) -> list[tuple[Member, Role]]:
    try:
        return paired_people(home)
    except (Problem, OSError) as problem:
        report.section("State", [Finding(False, str(problem))])
        return []


async def _check_chats(
    report: DoctorReport, config: Config, home: Home, approvers: Approvers
) -> list[str]:
    """Returns those whose credentials were accepted."""
    signed_in = []
    for name, settings in config.chats.items():
        report.section(f"Chat {name}", [])
        examination = await examine_chat(name, settings, home)
        report.add([*examination.findings, *check_approvers(settings, approvers[name])])
        if examination.bot is not None:
            signed_in.append(name)
    return signed_in


async def _check_runners(report: DoctorReport, config: Config, home: Home) -> None:
    from imbridge.fleet import require_extra

    report.section("Runners", [])
    try:
        require_extra()
    except Problem as problem:
        report.add([Finding(False, str(problem))])
        return
    from imbridge.doctor.fleet import check_runners

    machines = None
    with suppress(NotRunning):
        machines = order(home, "status").get("machines", [])
    async for finding in check_runners(config, home, machines):
        report.add([finding])


def _send_cards(report: DoctorReport, config: Config, home: Home, approvers: Approvers) -> None:
    report.section("Cards", [])
    running = failure("No card was sent. A bot has one connection, so stop the bridge first.")
    try:
        with closing(Store(home)) as store, exclusive(home.state / "bridge.lock", running):
            for name, people in approvers.items():
                settings, seconds = config.chats[name], config.approvals.timeout_seconds
                composer = Composer(settings.language, Masker(config.secrets))
                trial = try_card(name, settings, people, composer, store.inbox, seconds, home)
                finding = asyncio.run(trial)
                report.add([replace(finding, text=f"{name}: {finding.text}")])
    except Problem as problem:
        report.add([Finding(False, str(problem))])


async def _check_projects(
    report: DoctorReport, config: Config, home: Home, approvers: Approvers
) -> None:
    for name, project in config.projects.items():
        failures, is_here = report.failures, name in config.local_projects
        report.section(f"Project {name}", check_project(project) if is_here else [])
        report.add(check_rules(project, approvers) if config.chats else [])
        if not is_here:
            report.add(
                [Finding(True, "it runs on runners; `imbridge doctor` there checks the rest")]
            )
            continue
        if report.failures > failures:
            continue  # its agents would only fail for the same reason
        async for finding in check_forge(name, project):
            report.add([finding])
        if project.level == "contained":
            report.add(check_containment(project, config, home))
        report.add(check_screens(project))
        async for finding in check_copy(project, config, home):
            report.add([finding])
        for agent in dict.fromkeys((project.agent, *project.agents)):
            async for finding in check_agent(agent, project, config, home):
                report.add([finding])
