"""Tell the policy how a task's programs see the machine."""

import os
from collections.abc import Mapping
from pathlib import Path

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.policy.credentials import moved_credential_stores
from imbridge.policy.scope import Containment, Scope
from imbridge.policy.search_path import program_folders
from imbridge.ports.agent import Folders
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
        program_folders(env),
        moved_stores=moved_stores(config),
        containment=_containment(project, mounts) if mounts else None,
        private_tmp=mounts is not None,
    )


def moved_stores(config: Config) -> tuple[Path, ...]:
    environments = ({**os.environ, **agent.env} for agent in config.agents.values())
    return tuple({store for each in environments for store in moved_credential_stores(each)})


def _containment(project: Project, mounts: Arrangement) -> Containment | None:
    if mounts.tmp is None:
        return None
    root = mounts.copy.root if mounts.copy else ""
    substitutes = {str(each.path): f"{root}{each.source}" for each in mounts.substitutes}
    substitutes |= {str(path): str(path) for each in mounts.substitutes for path in each.shown}
    readable = (*mounts.visible, *project.sandbox_read)
    return Containment(mounts.tmp, readable, project.sandbox_write, substitutes)


def attachments_of(folders: Folders) -> Path:
    return folders.settings / "attachments"
