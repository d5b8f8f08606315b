"""The way to a task's runtime, which is slow to import and is not needed to connect."""

import asyncio
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.runner.logins import Logins

if TYPE_CHECKING:
    from imbridge.runner.runtime import LocalRuntime


async def import_runtime(projects: Iterable[Project]) -> None:
    """What tasks in these projects will need here: ahead of the first, and off the event loop."""
    names = [name for project in projects if not project.runners for name in _modules_for(project)]
    await asyncio.to_thread(lambda: [import_module(name) for name in names])


def _modules_for(project: Project) -> Iterator[str]:
    yield "imbridge.runner.runtime"
    if project.workspace != "in-place":
        yield "imbridge.runner.workspace.worktree"
    if project.listed_hosts is not None:
        yield "imbridge.runner.sandbox.egress"
    if project.level == "contained":
        yield "imbridge.runner.contained.task_sandbox"


def open_runtime(
    task: str, project: Project, config: Config, home: Home, logins: Logins | None = None
) -> "LocalRuntime":
    from imbridge.runner.runtime import LocalRuntime

    return LocalRuntime(task, project, config, home, logins)


async def delete_task_folder(folder: Path) -> None:
    from imbridge.runner.workspace import opening

    await opening.delete_task_folder(folder)
