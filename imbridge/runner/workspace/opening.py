"""Which kind of workspace a task has, and where its folders are."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from imbridge.common.paths import Home
from imbridge.common.project_folder import check_project_folder
from imbridge.config.forges import git_settings
from imbridge.config.model import Project
from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.repository import Repository
from imbridge.runner.workspace import resolved_mode
from imbridge.runner.workspace.files import delete, make_folder
from imbridge.runner.workspace.in_place import InPlace
from imbridge.runner.workspace.manifest import Manifest
from imbridge.runner.workspace.refs import base_ref, borrowed_ref, delete_ref, task_ref
from imbridge.util.background import in_thread

if TYPE_CHECKING:
    from imbridge.runner.workspace.worktree import Worktree


def open_workspace(
    project: Project, home: Home, task_id: str, *, mounted: bool
) -> "InPlace | Worktree":
    """A task that has had a copy keeps it, whatever the settings say now."""
    home.create()
    folder, path = home.tasks.resolve() / task_id, project.path.resolve()
    copy, state, settings = folder / "workspace", folder / "state", folder / "settings"
    for own in (state, settings):
        own.mkdir(parents=True, exist_ok=True)
    manifest = Manifest.load(folder)
    if resolved_mode(project) == "in-place" and not manifest:
        return InPlace(Folders(path, state, settings), project.base)
    from imbridge.runner.workspace.starting import Origin
    from imbridge.runner.workspace.worktree import Worktree

    around = Repository.around(path)
    top = Path(manifest.project) if manifest else around.root if around else path
    top = top if path.is_relative_to(top) else path
    check_project_folder(top, Path.home())
    copy.mkdir(exist_ok=True)
    make_folder(copy, str(path.relative_to(top)))
    mounted_at = path if mounted else None
    folders = Folders(copy / path.relative_to(top), state, settings, mounted_at)
    origin = Origin(project.base, partial(git_settings, project))
    return Worktree(top, copy, folders, origin, contained=project.level == "contained")


async def delete_task_folder(task_folder: Path) -> None:
    """With the task's refs in the owner's repository, apart from its branch."""
    with suppress(Problem):  # a ref that stays behind does no harm
        if manifest := Manifest.load(task_folder):
            await delete_ref(manifest, [""], task_ref(task_folder.name, ""))
            if manifest.delivered:
                await delete_ref(manifest, manifest.parts, base_ref(task_folder.name))
            elif manifest.version == 1:
                await delete_ref(manifest, manifest.parts, borrowed_ref(task_folder.name))
    await in_thread(delete, task_folder)


def find_task(home: Home, typed: str) -> Path:
    """The folder of a task with a copy, by its id or its branch."""
    name = typed.strip().removeprefix("imbridge/").removeprefix("#").casefold()
    folders = {f.name.casefold(): f for f in home.tasks.glob("*") if Manifest.file(f).exists()}
    if folder := folders.get(name) or folders.get(re.sub(r"-\d+$", "", name)):
        return folder
    for folder in folders.values():
        with suppress(Problem):  # another task's may be damaged
            manifest = Manifest.load(folder)
            if manifest and any(part.branch == typed.strip() for part in manifest.parts.values()):
                return folder
    raise Problem(
        phrase(
            "No task `{task}` has a copy here. `git branch --list 'imbridge/*'` shows the work "
            "that tasks have delivered.",
            task=typed,
        )
    )
