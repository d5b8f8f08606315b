"""Real projects' test suites in a task's sandbox, and in the owner's folder with none."""

import asyncio
import os
import shutil
import sys
from functools import partial

import click

from bench.contenders import throwaway_owner
from bench.speed import quartiles
from bench.workspace import Stopwatch
from imbridge.config.model import Config, Project
from imbridge.ports.settings import AgentSettings
from imbridge.runner.setup import set_up_ahead
from imbridge.runner.task_sandbox import TaskSandbox, open_sandbox
from tests.e2e.test_real_projects import PROJECTS
from tests.owner import Owner
from tests.tools import registry_access

TARGET = 1.05
OUTSIDE, LEVELS = "outside", ("trusted", "contained")


async def ready_sandbox(owner: Owner, level: str) -> TaskSandbox:
    project = Project(path=owner.project, sandbox="required", workspace="worktree", level=level)
    config = Config({}, {}, {"shell": AgentSettings()})
    sandbox = open_sandbox(level, project, config, owner.home, owner.env)
    await sandbox.prepare()
    await set_up_ahead(sandbox, "")
    return sandbox


async def measure(owner: Owner, tests: str, passed: str, rounds: int) -> Stopwatch:
    async def inside(sandbox: TaskSandbox) -> str:
        return (await sandbox.run(tests)).output

    sandboxes = {level: await ready_sandbox(owner, level) for level in LEVELS}
    runs = [(OUTSIDE, partial(asyncio.to_thread, owner.sh, f"PATH=.venv/bin:$PATH; {tests}"))]
    runs += ((level, partial(inside, sandbox)) for level, sandbox in sandboxes.items())
    watch = Stopwatch()
    try:
        # Round 0 is not counted: it writes the bytecode. They take turns at going first.
        for number in range(rounds + 1):
            for name, run in runs:
                with (watch if number else Stopwatch()).timing(name):
                    output = await run()
                if passed not in output:
                    raise click.ClickException(f"The tests failed, {name}:\n{output}")
            runs.append(runs.pop(0))
    finally:
        for sandbox in sandboxes.values():
            await sandbox.close()
    return watch


def report(watch: Stopwatch) -> None:
    click.echo(f"  {OUTSIDE:<12}{watch.median(OUTSIDE):7.3f} s")
    for level in LEVELS:
        pairs = zip(watch.seconds[level], watch.seconds[OUTSIDE], strict=True)
        low, ratio, high = quartiles([inside / outside for inside, outside in pairs])
        click.echo(
            f"  {level:<12}{watch.median(level):7.3f} s{ratio:7.2f} ({low:.2f}-{high:.2f})"
            f"  {'met' if ratio <= TARGET else 'MISSED'}"
        )


@click.command(help=__doc__)
@click.argument("languages", nargs=-1, type=click.Choice(list(PROJECTS)))
@click.option("--rounds", default=21, type=click.IntRange(1), show_default=True)
def main(languages: tuple[str, ...], rounds: int) -> None:
    access, npm = registry_access(), shutil.which("npm")
    for language in languages or PROJECTS:
        install, tests, *_, passed = PROJECTS[language]
        with throwaway_owner() as owner:
            owner.env |= access
            (owner.bin / "python3").symlink_to(sys._base_executable)
            owner.link(*filter(None, [npm]))
            owner.sh(f"{install}\ngit add -A; git commit -qm Project")
            os.environ["HOME"] = str(owner.account)  # for the bridge's own git
            watch = asyncio.run(measure(owner, tests, passed, rounds))
        click.echo(f"{language}: median of {rounds}, ratio (quartiles), with a target of {TARGET}")
        report(watch)


if __name__ == "__main__":
    main()
