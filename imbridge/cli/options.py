"""Options that several commands share."""

from pathlib import Path

import click

from imbridge.common.errors import misconfigured
from imbridge.common.paths import Home


def _locate(ctx: click.Context, _option: click.Parameter, file: Path | None) -> Home:
    home = Home.locate(file)
    # A misspelt name must not pass for "no configuration", which has defaults of its own.
    if file and not ctx.resilient_parsing and not home.config_file.exists():
        raise misconfigured(f"{home.config_file} does not exist. `imbridge init` writes one.")
    return home


config_option = click.option(
    "--config",
    "home",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_locate,
    help="Use this configuration file instead of the usual one.",
)
"""Hands the command `home: Home`."""


def task_id(typed: str) -> str:
    return typed.strip("`# ").lower().removeprefix("imbridge/")


def _task_id(ctx: click.Context, _argument: click.Parameter, typed: str | None) -> str:
    task = task_id(typed or "")
    if not task and not ctx.resilient_parsing:
        raise click.UsageError("Name a task by its id, which the chat and `imbridge status` show.")
    return task


task_argument = click.argument("task", metavar="TASK", required=False, callback=_task_id)
"""Hands the command `task: str`, typed as an id in any case or as the task's branch."""
