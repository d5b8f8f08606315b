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


async def measure(owner: Owner, tests: str, passed: str, rounds: int) -> tuple[Stopwatch, ...]:
    """The times of the tests, and those of a command that does nothing."""

    async def outside(script: str) -> str:
        return await asyncio.to_thread(owner.sh, f"PATH=.venv/bin:$PATH; {script}")

    async def inside(sandbox: TaskSandbox, script: str) -> str:
        return (await sandbox.run(script)).output

    sandboxes = {level: await ready_sandbox(owner, level) for level in LEVELS}
    runs = [(OUTSIDE, outside)]
    runs += ((level, partial(inside, sandbox)) for level, sandbox in sandboxes.items())
    suites, starts = Stopwatch(), Stopwatch()
    try:
        # Round 0 is not counted: it writes the bytecode. They take turns at going first.
        for number in range(rounds + 1):
            for name, run in runs:
                with (suites if number else Stopwatch()).timing(name):
                    output = await run(tests)
                if passed not in output:
                    raise click.ClickException(f"The tests failed, {name}:\n{output}")
                with (starts if number else Stopwatch()).timing(name):
                    await run("true")
            runs.append(runs.pop(0))
    finally:
        for sandbox in sandboxes.values():
            await sandbox.close()
    return suites, starts


def report(suites: Stopwatch, starts: Stopwatch) -> None:
    def ratios(level: str, *, with_start: bool) -> list[float]:
        inside, outside = (
            [
                seconds - (0 if with_start else starts.median(name))
                for seconds in suites.seconds[name]
            ]
            for name in (level, OUTSIDE)
        )
        return quartiles([a / b for a, b in zip(inside, outside, strict=True)])

    click.echo(f"{'':14}{'tests':>9}{'`true`':>10}{'ratio':>18}{'less `true`':>18}")
    for name in (OUTSIDE, *LEVELS):
        line = f"  {name:<12}{suites.median(name):7.3f} s{1000 * starts.median(name):7.0f} ms"
        if name != OUTSIDE:
            whole, rest = ratios(name, with_start=True), ratios(name, with_start=False)
            for low, ratio, high in (whole, rest):
                line += f"{ratio:6.2f} ({low:.2f}-{high:.2f})"
            line += "  met" if whole[1] <= TARGET else "  MISSED"
        click.echo(line)


@click.command(help=__doc__)
@click.argument("languages", nargs=-1, type=click.Choice(list(PROJECTS)))
@click.option("--rounds", default=21, type=click.IntRange(1), show_default=True)
def main(languages: tuple[str, ...], rounds: int) -> None:
    access, npm = registry_access(), shutil.which("npm")
    for language in languages or PROJECTS:
        install, tests, *_, passed = PROJECTS[language]
        with throwaway_owner() as owner:
            # Only to install: Node.js starts more slowly with extra certificates.
            plain, owner.env = owner.env, owner.env | access
            (owner.bin / "python3").symlink_to(sys._base_executable)
            owner.link(*filter(None, [npm]))
            owner.sh(f"{install}\ngit add -A; git commit -qm Project")
            owner.env = plain
            os.environ["HOME"] = str(owner.account)  # for the bridge's own git
            watches = asyncio.run(measure(owner, tests, passed, rounds))
        click.echo(f"{language}: median of {rounds}, ratio (quartiles), with a target of {TARGET}")
        report(*watches)


if __name__ == "__main__":
    main()
