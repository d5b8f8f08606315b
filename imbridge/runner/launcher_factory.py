"""The one place where a launcher is told which secrets to keep from its programs."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.ports.agent import Folders
from imbridge.runner.launcher import LocalLauncher
from imbridge.runner.sandbox.hosts import Admit
from imbridge.runner.sandbox.mounts import Mounts
from imbridge.runner.scoping import moved_stores


def create_launcher(
    project: Project,
    folders: Folders,
    config: Config,
    home: Home,
    agent_env: Mapping[str, str],
    *,
    kind: Callable[..., LocalLauncher] = LocalLauncher,
    also_hidden: Iterable[Path] = (),
    extra_path: Path | None = None,
    admit_host: Admit | None = None,
    mounts: Mounts | None = None,
    environ: Mapping[str, str] = os.environ,
) -> LocalLauncher:
    return kind(
        project,
        folders,
        home,
        hidden=(*config.secret_files, *also_hidden),
        moved_stores=moved_stores(config),
        agent_env=agent_env,
        withheld=config.chat_secrets,
        extra_path=extra_path,
        admit_host=admit_host,
        mounts=mounts,
        environ=environ,
    )
