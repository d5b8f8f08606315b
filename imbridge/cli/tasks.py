"""`imbridge tasks`: what tasks have on disk, and removing it."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import aclosing, closing, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

import click

from approvals_cards import make_visible
from imbridge.cli.options import config_option, task_argument, task_id
from imbridge.cli.table import print_table
from imbridge.cli.transcript import print_events
from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.common.values import shortened
from imbridge.config.load import is_configured, load_own_config
from imbridge.config.model import Config, Project
from imbridge.control.client import NotRunning, order
from imbridge.ports.phrase import Problem
from imbridge.ports.settings import AgentSettings
from imbridge.runner.inventory import OnDisk, size_on_disk
from imbridge.runner.repository import Repository
from imbridge.runner.runtime import LocalRuntime
from imbridge.runner.warm_pool import MARK
from imbridge.runner.workspace.merged import delete_forgotten_branches, delete_merged_branch
from imbridge.store import Store

_AT_REST = ("idle", "interrupted", "forgotten", "held")
_SPARE, _SERVING = "spare", "running a process"


@dataclass(frozen=True, slots=True)
class _Row:
    id: str
    state: str
    project: str | None
    folder: str | None
    title: str | None
    used_at: str | None
    branch: str | None
    copy: str | None
    machine: str | None = None  # the runner that has its files


@click.group("tasks", invoke_without_command=True)
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.pass_context
def command(ctx: click.Context, home: Home, as_json: bool) -> None:
    """List tasks with their state, branch and size on disk, the latest first."""
    ctx.obj = home
    if ctx.invoked_subcommand:
        return
    sized = [(row, size_on_disk(home.tasks / row.id)) for row in _rows(home)]
    if as_json:
        click.echo(json.dumps([asdict(row) | {"bytes": size} for row, size in sized], indent=2))
    elif not sized:
        click.echo("There are no tasks.")
    else:
        print_table(
            ("TASK", "PROJECT", "STATE", "LAST USED", "BRANCH", "COPY", "SIZE", "REQUEST"),
            (
                (
                    *(row.id, row.project or "-", row.state, (row.used_at or "-")[:10]),
                    *(row.branch or "-", _where(row), _size(size)),
                    shortened(row.title or "", 40),
                )
                for row, size in sized
            ),
        )
        total = _size(sum(size for _, size in sized))
        click.echo(f"\n{total} in all. `imbridge tasks prune` removes what is no longer needed.")


@command.command()
@config_option
@task_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each event.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing new events, until Ctrl-C.")
@click.pass_context
def show(ctx: click.Context, home: Home, task: str, as_json: bool, follow: bool) -> None:
    """Print what was asked, said, called, decided and spent in TASK."""
    print_events(_chosen(ctx, home), task, as_json=as_json, follow=follow)


@command.command()
@config_option
@click.argument("names", metavar="TASK...", nargs=-1, required=True)
@click.option("--force", is_flag=True, help="Also if the copy holds work that is on no branch.")
@click.pass_context
def remove(ctx: click.Context, home: Home, names: tuple[str, ...], force: bool) -> None:
    """Remove the copy and caches of each TASK, and its branch if that is merged.

    A follow-up in the chat brings a copy back.
    """
    home = _chosen(ctx, home)
    rows, config = {row.id: row for row in _rows(home)}, _config(home)
    if unknown := [name for name in names if task_id(name) not in rows]:
        raise failure(f"There is no task {unknown[0]}. `imbridge tasks` lists them.")
    removed = []
    for row in (rows[task_id(name)] for name in names):
        removed.append(asyncio.run(_remove(home, config, row, force=force)))
        if removed[-1] and not row.copy:
            there = f" here. Its files are on {row.machine}" if row.machine else ""
            click.echo(f"{row.id}: has no copy{there}.")
    if not all(removed):
        ctx.exit(1)


@command.command()
@config_option
@click.pass_context
def prune(ctx: click.Context, home: Home) -> None:
    """Remove idle copies whose work is delivered, and task branches that are merged.

    Build output and caches go with a copy. Any other file that is in no commit keeps it.
    """
    home = _chosen(ctx, home)
    asyncio.run(_prune(home, _config(home), _rows(home)))


def _chosen(ctx: click.Context, home: Home) -> Home:
    """`--config` may stand before the subcommand or after it."""
    return ctx.obj if home == Home.locate() else home


def _config(home: Home) -> Config:
    return (
        load_own_config(home) if is_configured(home) else Config({}, {}, {"shell": AgentSettings()})
    )


def _rows(home: Home) -> list[_Row]:
    states: dict[str, str] = {}
    with suppress(NotRunning):
        status = order(home, "status")
        states = {process["task"]: _SERVING for process in status.get("left_running", [])}
        states |= {task["id"]: task["state"] for task in status["tasks"]}
    rows = {row.id: row for row in _stored(home, states)}
    unknown = "held" if home.membership.exists() else "forgotten"  # a runner's bridge knows more
    for folder in sorted(home.tasks.glob("*/")):
        if folder.name not in rows:
            disk, state = OnDisk.read(folder), _SPARE if (folder / MARK).exists() else unknown
            rows[folder.name] = _Row(
                folder.name, state, None, disk.repository, None, None, disk.branch, disk.copy
            )
    return list(rows.values())


def _stored(home: Home, states: dict[str, str]) -> Iterator[_Row]:
    if not home.database.exists():
        return
    with closing(Store(home)) as store:
        for task, used_at, unfinished in store.tasks.everything():
            disk = OnDisk.read(home.tasks / task.id)
            # With no bridge, a turn that was running has been interrupted.
            stored = {"queued": "queued", None: "idle"}.get(unfinished, "interrupted")
            when = datetime.fromtimestamp(used_at, UTC).isoformat(timespec="seconds")
            placement = store.runners.placement(task.id)
            yield _Row(
                *(task.id, states.get(task.id, stored), task.project, task.folder, task.title),
                *(when, disk.branch, disk.copy, placement.runner if placement else None),
            )


async def _prune(home: Home, config: Config, rows: list[_Row]) -> None:
    for row in rows:
        if row.state != _SPARE:
            await _remove(home, config, row, force=False)
    folders = {project.path for project in config.local_projects.values()}
    folders.update(Path(row.folder) for row in rows if row.folder)
    known = {OnDisk.read(folder).branch or "" for folder in home.tasks.glob("*/")}
    for repository in filter(None, set(map(Repository.around, folders))):
        if gone := await delete_forgotten_branches(repository, known):
            click.echo(
                f"Deleted merged branches of earlier tasks in {repository.root}: {len(gone)}."
            )
    left = _size(size_on_disk(home.tasks))
    click.echo(f"Tasks now take {left}. `imbridge tasks` lists them.")


async def _remove(home: Home, config: Config, row: _Row, *, force: bool) -> bool:
    folder = home.tasks / row.id
    if row.state not in _AT_REST:
        advice = "" if row.state == _SPARE else f" `imbridge stop {row.id}` ends that."
        click.echo(f"{row.id}: kept, because it is {row.state}.{advice}")
        return False
    if not (folder.exists() and row.folder):
        return True
    before = size_on_disk(folder)
    project = config.projects.get(row.project or "")
    if not project or str(project.path) != row.folder:
        project = Project(path=Path(row.folder))
    try:
        with suppress(NotRunning):
            order(home, "release", task=row.id)  # its agent outlives a turn by some minutes
        async with aclosing(LocalRuntime(row.id, project, config, home)) as runtime:
            if work := await runtime.remove_copy(output_too=False, force=force):
                advice = f"`imbridge tasks remove --force {row.id}` discards them."
                click.echo(make_visible(f"{row.id}: kept, because it has {work}. {advice}"))
                return False
            branch = await delete_merged_branch(folder)
    except Problem as problem:
        click.echo(make_visible(f"{row.id}: kept. {problem}"))
        return False
    if row.copy:
        click.echo(f"{row.id}: removed its copy, {_size(max(0, before - size_on_disk(folder)))}.")
    if branch:
        click.echo(f"{row.id}: deleted {branch}, which is merged.")
    return True


def _where(row: _Row) -> str:
    return f"on {row.machine}" if row.machine else "yes" if row.copy else "no"


def _size(count: float) -> str:
    for unit, length in (("GB", 10**9), ("MB", 10**6)):
        if count >= length:
            return f"{count / length:.1f} {unit}"
    return f"{count / 1000:.0f} kB"
