"""What the two sandboxes of a contained task may read and write."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from imbridge.policy.places import SYSTEM_STORES
from imbridge.policy.scope import TMP
from imbridge.ports.process import Program
from imbridge.runner import scripts
from imbridge.runner.contained.readable import SYSTEM, installation, narrow
from imbridge.runner.contained.tool_settings import ToolSettings
from imbridge.runner.repository import Repository, is_bare
from imbridge.runner.sandbox.guards import Guards
from imbridge.runner.sandbox.layout import Layout, guard_copy, named_paths, own_programs
from imbridge.runner.sandbox.mounts import Arrangement, Substitute
from imbridge.runner.sandbox.view import View, Visibility
from imbridge.runner.scripts.command_client import AGENTS_TMP
from imbridge.runner.workspace.files import clear_way

_FOR_COMMANDS = ("attachments", "git", "scripts", "toolbox")  # of the task's settings
_LEAD_TO_COMMANDS = ("bash", "git")


def commands_view(
    layout: Layout,
    guards: Guards,
    mounts: Arrangement,
    caches: Sequence[Substitute],
    tools: ToolSettings,
    proxy: Path,
) -> View:
    assert mounts.tmp
    own = [layout.folders.settings / name for name in _FOR_COMMANDS]
    for folder in (mounts.tmp, second_tmp(mounts), *own):
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)  # whatever an earlier command has made of it
    view = _base(layout, guards, mounts, caches)
    view.scratch(AGENTS_TMP, second_tmp(mounts))
    view.grant((proxy, *own), Visibility.READ, inside_bridge=True)
    view.keep_visible(narrow(tools.named, layout.account))
    for path, source in tools.files.items():
        if view.access(path) in (
            Visibility.UNLISTED,
            Visibility.SECRET,
        ):  # else the owner's own is shown
            view.substitute(path, source)
    view.keep_original(own_programs(Program((scripts.PYTHON,)), layout.environ, mounts))
    for cache in caches:
        for path in map(Path, view.shown_below(cache.path)):
            clear_way(cache.source, str(path.relative_to(cache.path)))
    return view


def agents_view(
    layout: Layout,
    guards: Guards,
    mounts: Arrangement,
    program: Program,
    env: Mapping[str, str],
    client: Path,
) -> View:
    """It runs nothing that a command could have written. `client` takes the place of bash."""
    view, folders = _base(layout, guards, mounts, ()), layout.folders
    view.cover([Path(AGENTS_TMP)], Visibility.PRIVATE)
    view.grant((folders.state, *program.writable), Visibility.WRITE, inside_bridge=True)
    view.grant((folders.settings, *program.readable), Visibility.READ, inside_bridge=True)
    view.guard(program.read_only)

    words = (word for word in (*program.argv, *env.values()) if word.startswith("/"))
    files = [Path(word) for word in words if os.path.isfile(word)]  # noqa: PTH113
    programs = (part for name in program.argv for part in _installed(name, layout.account))
    own = narrow((*programs, *files, *named_paths(env, ("PATH",))), layout.account)
    view.keep_visible(own)
    holding = (s.path for s in mounts.substitutes if any(p.is_relative_to(s.path) for p in own))
    view.keep_original((*holding, *own, *installation(Path(scripts.PYTHON), layout.account)))

    for name in _LEAD_TO_COMMANDS:
        for folder in (*os.get_exec_path(env), "/bin", "/usr/bin"):
            found = shutil.which(name, path=folder)
            if found and Path(found).resolve().name == name:
                view.substitute(found, client)
    return view


def second_tmp(mounts: Arrangement) -> Path:
    """The folder that commands know as /var/tmp."""
    assert mounts.tmp
    return mounts.tmp.with_name("var-tmp")


def _installed(word: str, account: Path) -> Iterator[Path]:
    if word.startswith("/") and os.path.isfile(word):  # noqa: PTH113
        yield from installation(Path(word), account)


def _base(
    layout: Layout, guards: Guards, mounts: Arrangement, caches: Sequence[Substitute]
) -> View:
    assert mounts.copy and mounts.tmp  # noqa: PT018
    view, top = View(mounts.copy, Visibility.UNLISTED), Path(mounts.copy.copy)
    repository = Repository.at(Path(mounts.copy.original))
    view.keep_visible(SYSTEM)
    view.cover(
        [layout.account, *([repository.common_dir] if repository else [])], Visibility.UNLISTED
    )
    layout.hide(view)
    for store in (path for path in map(Path, SYSTEM_STORES) if os.access(path, os.R_OK)):
        if store.is_file():
            view.substitute(store, os.devnull)
        else:
            view.cover([store], Visibility.SECRET)
    view.scratch(TMP, mounts.tmp)
    layout.grant_writing(view, top)
    for substitute in (*caches, *mounts.substitutes):
        view.substitute_folder(substitute.path, substitute.source)
        view.keep_original(substitute.shown)
    substitutes = {each.path for each in (*caches, *mounts.substitutes)}
    shown = [path for path in mounts.visible if path not in substitutes]
    view.keep_original(p for p in shown if any(p.is_relative_to(cache.path) for cache in caches))
    view.keep_visible((*shown, scripts.FOLDER))
    view.grant(layout.handed_in(layout.environ), Visibility.READ)
    remotes = [*filter(is_bare, repository.local_remotes() if repository else ())]
    view.keep_visible(remotes)
    view.guard(remotes)
    guard_copy(view, guards, top)
    return view
