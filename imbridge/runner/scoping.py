"""Tell the policy how a task's programs see the machine."""

from collections.abc import Mapping
from pathlib import Path

from imbridge.config.model import Config, Project
from imbridge.paths import Home
from imbridge.policy.scope import Scope
from imbridge.ports.agent import Folders
from imbridge.runner.sandbox.layout import named_paths
from imbridge.runner.sandbox.mounts import Arrangement


def scope_of(
    project: Project,
    config: Config,
    home: Home,
    folders: Folders,
    copy: Path | None,
    mounts: Arrangement | None,  # None: there is no bubblewrap
    env: Mapping[str, str],
) -> Scope:
    return Scope(
        folders.workspace,
        Path.home(),
        (*home.own_files, *config.secret_files),
        (attachments_of(folders),),
        copy,
        mounts.copy if mounts else None,
        tuple(named_paths(env, ("PATH",))),
    )


def attachments_of(folders: Folders) -> Path:
    return folders.settings / "attachments"
