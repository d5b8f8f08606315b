"""Time from a mention to the first test run, with a large virtual environment and with none."""

import asyncio
import os
import re
import shutil
import statistics
import sys
import time
from collections import defaultdict
from contextlib import ExitStack

import click
import tomlkit

from bench.contenders import imbridge_config, running, throwaway_owner
from bench.servers import TimedModel, TimedTelegram
from imbridge.runner.workspace.files import delete
from tests.owner import IMBRIDGE, Owner
from tests.team import run

FILE_BYTES, FILES_PER_PACKAGE = 20_000, 100
OLD_BUBBLEWRAP = f'case "$*" in *--overlay-src*) exit 1;; esac; exec {shutil.which("bwrap")} "$@"'
TEST = """\
import sys, time, unittest

class Test(unittest.TestCase):
    def test_it(self):
        assert (sys.prefix != sys.base_prefix) == {in_environment}
        print(time.time_ns())
"""


def make_project(owner: Owner, megabytes: int) -> None:
    (owner.bin / "python").symlink_to(sys._base_executable)
    (owner.project / "test_shop.py").write_text(TEST.format(in_environment=bool(megabytes)))
    (owner.project / "test.sh").write_text("python -m unittest 2> /dev/null\n")
    owner.sh("echo .venv > .gitignore; git add -A; git commit -qm Tests")
    if megabytes:
        owner.sh("python -m venv --without-pip .venv")
        (site,) = owner.project.glob(".venv/lib/*/site-packages")
        for number in range(megabytes * 10**6 // FILE_BYTES):
            file = site / f"package{number // FILES_PER_PACKAGE}/module{number}.py"
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(os.urandom(FILE_BYTES))
    os.sync()


async def first_test_run(owner: Owner, spares: int) -> float:
    async with TimedTelegram() as chat, TimedModel().serving() as model:
        config = imbridge_config(owner, chat, model.url) | {"limits": {"spare_agents": spares}}
        rules = [{"action": "allow", "command": ["sh", "test.sh"]}]
        config["projects"]["shop"] |= {"workspace": "worktree", "rules": rules}
        delete(owner.home.state)  # so that the mention starts a new task
        os.sync()
        owner.write(tomlkit.dumps(config))
        async with running(owner, (IMBRIDGE, "connect")) as bridge:
            await chat.until(lambda: chat.first_poll)
            await bridge.comes_to_rest()
            while spares and not any("claude" in each.name() for each in bridge.family()):
                await bridge.comes_to_rest()
            sent = time.time()
            await chat.mention(chat.sender, run("sh test.sh"))
            result = await chat.shows(r"DONE \d{19}")  # progress may show the first digits
            return int(re.search(r"DONE (\d+)", result.text)[1]) / 1e9 - sent


@click.command(help=__doc__)
@click.option("--megabytes", default=500, type=click.IntRange(1), show_default=True)
@click.option("--rounds", default=5, type=click.IntRange(1), show_default=True)
@click.option("--no-overlays", is_flag=True, help="As with a bubblewrap older than 0.11.")
def main(megabytes: int, rounds: int, no_overlays: bool) -> None:
    seconds: dict[tuple[int, int], list[float]] = defaultdict(list)
    with ExitStack() as stack:
        owners = {size: stack.enter_context(throwaway_owner()) for size in (0, megabytes)}
        for size, owner in owners.items():
            make_project(owner, size)
            if no_overlays:
                owner.install("bwrap", OLD_BUBBLEWRAP)
        # Round 0 is not counted, and the two take turns at going first.
        for number in range(rounds + 1):
            for spares in (1, 0):
                for size in sorted(owners, reverse=bool(number % 2)):
                    taken = asyncio.run(first_test_run(owners[size], spares))
                    seconds[spares, size] += [taken] if number else []
    click.echo(f"median of {rounds} (fastest to slowest)")
    for spares in (1, 0):
        medians = []
        for size in owners:
            each = seconds[spares, size]
            medians.append(statistics.median(each))
            title = f"spare_agents = {spares}, {size} MB"
            click.echo(f"  {title:<28}{medians[-1]:7.3f} s  ({min(each):.3f} to {max(each):.3f})")
        click.echo(f"  {'ratio, with a target of 2':<28}{medians[1] / medians[0]:6.2f}")


if __name__ == "__main__":
    main()
