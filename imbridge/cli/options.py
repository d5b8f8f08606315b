"""Options that several commands share."""

from pathlib import Path

import click

from imbridge.config.errors import misconfigured
from imbridge.paths import Home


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
