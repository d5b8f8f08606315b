"""Where a task works: in a copy of the owner's repository, or in the project's folder itself."""

from pathlib import Path
from typing import Literal

from imbridge.config.model import Project
from imbridge.paths import Home
from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.repository import Repository
from imbridge.runner.workspace.base import Workspace
from imbridge.runner.workspace.in_place import InPlace

__all__ = ["Workspace", "check_project_folder", "open_workspace", "resolved_mode"]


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
    folder = home.tasks / task_id
    home.create()
    for name in ("state", "settings"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    return InPlace(Folders(project.path.resolve(), folder / "state", folder / "settings"))
