"""The configuration of a running bridge."""

from collections.abc import Callable
from dataclasses import dataclass

from imbridge.config.model import Config, Project


@dataclass(slots=True)
class LiveConfig:
    """Read `now` at each use and keep no copy, so that a reload takes effect everywhere at once."""

    now: Config
    # Given a task and its project's name and table, what holds on the task's runner.
    on_runner: Callable[[str, str, Project], Project] | None = None

    def project_of(self, task: str, name: str) -> Project | None:
        """The project as it holds for that task, on whichever machine that is."""
        project = self.now.projects.get(name)
        return self.on_runner(task, name, project) if project and self.on_runner else project
