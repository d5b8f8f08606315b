"""Where a task works: in a copy of the owner's repository, or in the project's folder itself."""

from typing import Literal

from imbridge.config.model import Project
from imbridge.runner.repository import Repository


def resolved_mode(project: Project) -> Literal["worktree", "in-place"]:
    return project.workspace or ("worktree" if Repository.at(project.path) else "in-place")
