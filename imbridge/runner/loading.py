"""The way to a task's runtime, which is slow to import and is not needed to connect."""

import asyncio
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.runner.logins import Logins

if TYPE_CHECKING:
    from imbridge.runner.runtime import LocalRuntime


async def import_runtime() -> None:
    """Ahead of the first task, and off the event loop."""
    await asyncio.to_thread(import_module, "imbridge.runner.runtime")


def open_runtime(
    task: str, project: Project, config: Config, home: Home, logins: Logins | None = None
) -> "LocalRuntime":
    from imbridge.runner.runtime import LocalRuntime

    return LocalRuntime(task, project, config, home, logins)


async def delete_task_folder(folder: Path) -> None:
    from imbridge.runner.workspace import opening

    await opening.delete_task_folder(folder)
