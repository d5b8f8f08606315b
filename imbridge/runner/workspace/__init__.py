"""Where a task works: in a copy of the owner's repository, or in the project's folder itself."""

import asyncio
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal

from imbridge.config.model import Project
from imbridge.paths import Home
from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.repository import Repository
from imbridge.runner.workspace.base import Workspace
from imbridge.runner.workspace.copy import unpin
from imbridge.runner.workspace.in_place import InPlace
from imbridge.runner.workspace.record import Record
from imbridge.runner.workspace.worktree import Worktree

__all__ = [
    "Workspace",
    "check_project_folder",
    "discard_spare",
    "find_task",
    "open_workspace",
    "resolved_mode",
]


def check_project_folder(path: Path, account_home: Path) -> None:
    folder = path.resolve()
    if account_home.resolve().is_relative_to(folder) or _is_a_home(folder):
        raise Problem(
            phrase(
                "`{path}` cannot be a project, because it is or holds a home folder. "
                "Choose the folder of one project.",
                path=path,
            )
        )


def _is_a_home(folder: Path) -> bool:
    homes = {Path("/home").resolve(), Path("/Users")}
    return folder == Path("/root") or folder in homes or folder.parent in homes


def resolved_mode(project: Project) -> Literal["worktree", "in-place"]:
    return project.workspace or ("worktree" if Repository.at(project.path) else "in-place")


def open_workspace(project: Project, home: Home, task_id: str) -> Workspace:
    """A task that has had a copy keeps it, whatever the settings say now."""
    home.create()
    folder = home.tasks.resolve() / task_id
    copy, state, settings = folder / "workspace", folder / "state", folder / "settings"
    for own in (state, settings):
        own.mkdir(parents=True, exist_ok=True)
    if resolved_mode(project) == "in-place" and not Record.file(folder).exists():
        return InPlace(Folders(project.path.resolve(), state, settings))
    copy.mkdir(exist_ok=True)
    return Worktree(project.path.resolve(), folder, Folders(copy, state, settings))


async def discard_spare(task_folder: Path) -> None:
    """Delete a task that nobody has used, and its ref in the owner's repository."""
    with suppress(Problem):  # a ref that stays behind does no harm
        if record := Record.load(task_folder):
            await unpin(task_folder, record, record.parts)
    await asyncio.to_thread(shutil.rmtree, task_folder, ignore_errors=True)


def find_task(home: Home, typed: str) -> Path:
    """The folder of a task with a copy, by its id or its branch."""
    name = typed.strip().removeprefix("imbridge/").removeprefix("#").casefold()
    folders = {f.name.casefold(): f for f in home.tasks.glob("*") if Record.file(f).exists()}
    if folder := folders.get(name) or folders.get(re.sub(r"-\d+$", "", name)):
        return folder
    raise Problem(
        phrase(
            "No task `{task}` has a copy here. `git branch --list 'imbridge/*'` shows the work "
            "that tasks have delivered.",
            task=typed,
        )
    )
