"""`make chaos`"""

import asyncio
import contextlib
import io
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from tests.chaos.fleet import run_fleet_storm
from tests.chaos.whole import run_storm


@click.command()
@click.option("--faults", default=2000, show_default=True)
@click.option("--seed", default=1, show_default=True, help="Fixes the faults, not their timing.")
@click.option("--fleet", is_flag=True, help="Work only on runners, and break those.")
def main(faults, seed, fleet):
    """Run the storm, and exit 1 if a promise was broken."""
    folder, began = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    click.echo(f"The logs are in {folder}")
    with contextlib.redirect_stdout(io.StringIO()):  # the team prints the whole log
        tally, breaches = asyncio.run(
            (run_fleet_storm if fleet else run_storm)(folder, faults, seed)
        )
    for name, count in sorted(tally.items()):
        click.echo(f"{count:6} {name}")
    for breach, count in Counter(breaches).items():
        click.echo(breach + f" ({count} times)" * (count > 1))
    click.echo(f"{len(breaches)} breaches, {time.monotonic() - began:.0f} s")
    raise SystemExit(bool(breaches))


main()
