"""Time to a ready workspace, beside plain `git worktree add`."""

import asyncio
import os
import shutil
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.ports.settings import AgentSettings
from imbridge.runner.setup import set_up_ahead
from imbridge.runner.task_sandbox import TaskSandbox

FILES_PER_FOLDER = 50
EDITED = UNTRACKED = 10
PLAIN, READY = "git worktree add", "ready workspace"


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[step].append(time.perf_counter() - start)

    def median(self, step: str) -> float:
        return statistics.median(self.seconds[step])


def git(folder: Path, *arguments: str) -> None:
    subprocess.run(("git", *arguments), cwd=folder, check=True, capture_output=True)


def source_file(project: Path, number: int) -> Path:
    return project / f"package{number // FILES_PER_FOLDER}/module{number}.py"


def generate(project: Path, count: int) -> None:
    """Files of about 1 KB, packed as after a clone, and some uncommitted work."""
    for number in range(count):
        file = source_file(project, number)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"value_{line} = {number * line + number}\n" for line in range(60)))
    time.sleep(1)  # git reads a file every time if it is as new as the index
    git(project, "init")
    git(project, "add", "-A")
    git(project, "-c", "gc.auto=0", "commit", "-m", "Generate")
    git(project, "gc")
    for number in range(EDITED):
        source_file(project, number * FILES_PER_FOLDER).write_text("edited\n")
    for number in range(UNTRACKED):
        (project / f"note{number}.txt").write_text("untracked\n")


def nest(project: Path, count: int) -> None:
    for number in range(count):
        (inner := project / f"nested{number}").mkdir()
        (inner / "README.md").write_text("nested\n")
        git(inner, "init")
        git(inner, "add", "-A")
        git(inner, "commit", "-m", "Generate")


def plain_round(project: Path, name: str, watch: Stopwatch) -> None:
    os.sync()
    with watch.timing(PLAIN):
        git(project, "worktree", "add", "--detach", str(project.parent / name))


async def bridge_round(project: Project, home: Home, name: str, watch: Stopwatch) -> None:
    os.sync()
    with watch.timing(READY):
        workspace = TaskSandbox(name, project, Config({}, {}, {"shell": AgentSettings()}), home)
        await workspace.prepare()
        await set_up_ahead(workspace, "")
    await asyncio.sleep(1)  # a spare copy waits for its request
    with watch.timing("refresh, nothing changed"):
        await workspace.refresh()
    source_file(project.path, 0).write_text(f"edited before {name}\n")
    with watch.timing("refresh, one file changed"):
        await workspace.refresh()
        await set_up_ahead(workspace, "")
    with watch.timing("deliver, nothing changed"):
        await workspace.deliver("Nothing")
    source_file(workspace.folders.workspace, 1).write_text(f"edited by {name}\n")
    with watch.timing("deliver, one file changed"):
        await workspace.deliver("Edit a file")
    await workspace.close()


async def measure(folder: Path, count: int, nested: int, rounds: int) -> Stopwatch:
    project = Project(path=folder / "project", sandbox="required")
    home, watch = Home(folder / "state/config.toml", folder / "state"), Stopwatch()
    generate(project.path, count)
    nest(project.path, nested)
    # The two take turns at going first. Nothing is deleted in between: that slows the next one.
    for number in range(rounds):
        if number % 2:
            plain_round(project.path, f"plain{number}", watch)
        await bridge_round(project, home, f"task{number}", watch)
        if not number % 2:
            plain_round(project.path, f"plain{number}", watch)
    shutil.rmtree(folder)
    return watch


@click.command(help=__doc__)
@click.option("--files", multiple=True, default=(5_000, 50_000), type=click.IntRange(500))
@click.option("--nested", default=0, type=click.IntRange(0), help="Repositories inside it.")
@click.option("--rounds", default=7, type=click.IntRange(1))
def main(files: tuple[int, ...], nested: int, rounds: int) -> None:
    with TemporaryDirectory() as name:
        account = Path(name).resolve()
        (account / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.org\n")
        os.environ["HOME"] = str(account)
        for count in files:
            watch = asyncio.run(measure(account / str(count), count, nested, rounds))
            click.echo(f"{count:,} files, median of {rounds} (fastest to slowest)")
            for step, seconds in watch.seconds.items():
                spread = f"({min(seconds):.3f} to {max(seconds):.3f})"
                click.echo(f"  {step:<28}{watch.median(step):7.3f} s  {spread}")
            click.echo(f"  {'ready / plain':<28}{watch.median(READY) / watch.median(PLAIN):6.2f}")


if __name__ == "__main__":
    main()
