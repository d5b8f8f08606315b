"""What one task's programs may read and write."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from imbridge.common.paths import Home
from imbridge.config.model import Project
from imbridge.policy.credentials import credential_stores, moved_credential_stores
from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Program
from imbridge.runner import scripts
from imbridge.runner.repository import Repository, is_bare
from imbridge.runner.sandbox.git_programs import GitPrograms
from imbridge.runner.sandbox.guards import (
    Guards,
    git_code,
    git_directories,
    project_settings,
    settings_folders,
)
from imbridge.runner.sandbox.mounts import Arrangement
from imbridge.runner.sandbox.view import View, Visibility

# A read-only socket still takes connections, so the folders that hold sockets are replaced.
_PRIVATE = tuple(map(Path, ("/tmp", "/var/tmp", "/run", "/var/run")))
_SYSTEM_NEEDS = tuple(
    map(Path, ("/etc/resolv.conf", "/run/current-system", "/run/opengl-driver", "/run/nscd"))
)
_SYSTEM_SOCKETS = tuple(
    map(Path, ("/var/snap/lxd/common/lxd", "/var/lib/lxd", "/var/lib/incus", "/mnt/wslg"))
)
_ACCOUNT_SOCKETS = (
    *(".Xauthority", ".ICEauthority", ".dbus", ".1password", ".colima", ".lima", ".rd/docker.sock"),
    *(".docker/run", ".docker/desktop", ".local/share/containers/podman/machine"),
)
_SOCKET_VARIABLES = ("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR", "XAUTHORITY", "DOCKER_HOST")
_MAY_BE_MADE = (Visibility.READ, Visibility.PRIVATE, Visibility.UNLISTED)


@dataclass(frozen=True, slots=True)
class Layout:
    """Builds the view of the file system for each program of a task."""

    project: Project
    folders: Folders
    home: Home
    hidden: Sequence[Path]
    moved_stores: Sequence[Path]  # by the agents' own variables
    extra_path: Path | None
    environ: Mapping[str, str]

    @property
    def account(self) -> Path:
        return Path(self.environ.get("HOME") or Path.home())

    def view(
        self, program: Program, env: Mapping[str, str], guards: Guards, mounts: Arrangement
    ) -> View:
        """Built anew for each program, because files come and go. Its `argv[0]` is absolute."""
        view, folders, project = View(mounts.copy), self.folders, self.project
        view.cover(_PRIVATE, Visibility.PRIVATE)
        self.hide(view)

        top = Path(mounts.copy.copy) if mounts.copy else folders.workspace
        self.grant_writing(view, top)
        view.grant((folders.state, *program.writable), Visibility.WRITE, inside_bridge=True)
        repository = Repository.around(project.path)
        remotes = repository.local_remotes() if repository else []
        pushable = [r for r in remotes if is_bare(r) and view.access(r) is not Visibility.SECRET]
        view.grant(pushable, Visibility.WRITE)
        self._add_substitutes(view, mounts)

        own = (folders.settings, *filter(None, [self.extra_path]))
        view.grant((*own, *program.readable), Visibility.READ, inside_bridge=True)
        view.grant(self.handed_in(env), Visibility.READ)
        view.keep_visible((self.account, project.path, *remotes, *_SYSTEM_NEEDS))
        if repository:
            view.keep_visible(
                (repository.root, repository.common_dir, *repository.borrowed_objects())
            )
        view.keep_visible(_tools(program, env, view))
        view.keep_original(own_programs(program, env, mounts))

        view.guard((*own, *program.read_only))
        if mounts.copy:
            guard_copy(view, guards, top)
            self._guard_git(view, guards, [], pushable)
        else:
            self._guard_git(view, guards, [repository, Repository.at(top)], pushable)
        self._guard_settings(view, guards, program, copied=bool(mounts.copy))
        return view

    def hide(self, view: View) -> None:
        view.cover(self._secrets(), Visibility.SECRET)
        view.cover((*self.home.own_files, *self.hidden), Visibility.BRIDGE)

    def grant_writing(self, view: View, top: Path) -> None:
        view.grant([top], Visibility.WRITE, inside_bridge=True)
        if view.access(self.folders.workspace) is not Visibility.WRITE:
            raise Problem(
                phrase(
                    "The folder `{path}` is missing, or is where imbridge keeps its own files.",
                    path=self.folders.workspace,
                )
            )
        for cache in self.project.sandbox_write:
            if not cache.suffix and view.access(cache) in _MAY_BE_MADE:
                with suppress(OSError):  # a tool cannot make its cache in a read-only folder
                    cache.mkdir(parents=True)
        view.grant(self.project.sandbox_write, Visibility.WRITE)

    def _add_substitutes(self, view: View, mounts: Arrangement) -> None:
        for substitute in mounts.substitutes:
            view.substitute_folder(substitute.path, substitute.source)
            view.keep_original(substitute.shown)
        if mounts.npmrc:
            view.replace_file(self.account / ".npmrc", mounts.npmrc)

    def _secrets(self) -> Iterator[Path]:
        account = self.account
        yield from (account / name for name in (*credential_stores(), *_ACCOUNT_SOCKETS))
        yield from (*moved_credential_stores(self.environ), *self.moved_stores, *_SYSTEM_SOCKETS)
        for path in named_paths(self.environ, _SOCKET_VARIABLES):
            if path not in _PRIVATE and not self.account.is_relative_to(path):
                yield path

    def handed_in(self, env: Mapping[str, str]) -> list[Path]:
        sockets = list(named_paths(env, ("SSH_AUTH_SOCK",)))
        ssh = self.account / ".ssh"
        uses_ssh = sockets or any(path.is_relative_to(ssh) for path in self.project.sandbox_read)
        return [*self.project.sandbox_read, *sockets, *([ssh / "known_hosts"] if uses_ssh else [])]

    def _guard_git(
        self, view: View, guards: Guards, repositories: list[Repository | None], remotes: list[Path]
    ) -> None:
        tops = {remote.resolve() for remote in remotes}
        for repository in filter(None, repositories):
            tops.add(repository.common_dir)
            programs = GitPrograms.of(repository, self.account, self.environ)
            for folder in programs.hook_folders:
                if view.access(folder.parent) is Visibility.WRITE:
                    guards.reserve(folder)
            view.guard((*programs.hook_folders, *programs.files))
            if repository.git_dir != (pointer := repository.root / ".git") and pointer.is_file():
                view.guard([pointer])
        for top in tops:
            if view.access(top) is Visibility.WRITE:
                git_dirs = list(git_directories(top))
                for git_dir in git_dirs:
                    if (git_dir / "objects").is_dir():
                        guards.reserve(git_dir / "hooks")
                guards.watch(
                    p for p in git_code(git_dirs) if p.is_symlink() or p.name == "commondir"
                )
                view.guard(git_code(git_dirs))

    def _guard_settings(
        self, view: View, guards: Guards, program: Program, *, copied: bool
    ) -> None:
        """In a task's own copy they are ordinary work, which the owner reviews on its branch."""
        roots = [self.account] if copied else [self.account, self.project.path]
        settings = [root / name for root in roots for name in settings_folders()]
        folders = [path for path in program.read_only if not path.suffix]
        for folder in (*settings, *folders):
            if view.access(folder.parent) is Visibility.WRITE and not folder.parent.is_symlink():
                guards.reserve(folder)
        in_project = [self.project.path / name for name in project_settings()]
        if view.access(self.project.path) is Visibility.WRITE and not copied:
            guards.watch(self.project.path.resolve() / path.name for path in in_project)
        in_account = [p for p in settings if view.access(p.parent) is Visibility.WRITE]
        view.guard((*in_project, *in_account, *folders))


def guard_copy(view: View, guards: Guards, top: Path) -> None:
    """Its git configuration is writable, for upstreams and remotes. The bridge checks that."""
    git_dir = top / ".git"
    if git_dir.is_dir() and not git_dir.is_symlink():
        guards.reserve(git_dir / "hooks")
        guards.watch([git_dir / "commondir"])
        view.guard([git_dir / "hooks"])


def own_programs(program: Program, env: Mapping[str, str], mounts: Arrangement) -> Iterator[Path]:
    """The agent and the owner's tools may be installed in the project, or in a cache."""
    yield Path(sys.base_prefix)
    yield from (Path(w) for w in program.argv if w.startswith("/") and os.path.isfile(w))  # noqa: PTH113
    installed = list(_installation(Path(program.argv[0])))
    files = (Path(value) for value in env.values() if value[:1] == "/" and os.path.isfile(value))  # noqa: PTH113
    for path in (*installed, *files, *named_paths(env, ("PATH",))):
        real = os.path.realpath(path)
        if mounts.copy and mounts.copy.replaces(real):
            yield from [path] if mounts.leaves_out(real) else ()
        elif path.name == "node_modules":
            yield path


def named_paths(env: Mapping[str, str], names: Sequence[str]) -> Iterator[Path]:
    for name in names:
        for value in env.get(name, "").removeprefix("unix://").split(os.pathsep):
            if value.startswith("/"):
                yield Path(value)


def _tools(program: Program, env: Mapping[str, str], view: View) -> Iterator[Path]:
    """The program, what it names, and what it will look for."""
    yield from map(Path, {sys.prefix, sys.base_prefix, sys.executable})
    yield scripts.FOLDER
    yield from _installation(Path(program.argv[0]))
    for folder in named_paths(env, ("PATH",)):
        if view.access(folder) is Visibility.PRIVATE and os.path.isdir(folder):  # noqa: PTH112
            yield folder
            for entry in folder.iterdir():
                yield from _installation(entry) if entry.is_symlink() else ()
    for value in (*program.argv[1:], *env.values()):
        if value.startswith("/") and os.path.isfile(value):  # noqa: PTH113
            yield Path(value)


def _installation(binary: Path) -> Iterator[Path]:
    real = Path(os.path.realpath(binary))
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    if packages:
        yield packages[-1]
    yield from (p.parent.parent for p in (binary, real) if (p.parent / "../pyvenv.cfg").exists())
    yield real.parent.parent if real.parent.name == "bin" else real.parent
    yield binary
