"""Starts one task's programs: with few variables, in the sandbox, and never to outlive it."""

import asyncio
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TypeVar

from imbridge.common.own_programs import remembered_program
from imbridge.common.paths import Home
from imbridge.config.model import Project
from imbridge.policy.scope import CopyMount
from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Command, Process, Program
from imbridge.runner import scripts
from imbridge.runner.process import ProcessTree, Started
from imbridge.runner.sandbox.explain import Explainer
from imbridge.runner.sandbox.guards import Guards
from imbridge.runner.sandbox.hosts import Admit, Hosts
from imbridge.runner.sandbox.layout import Layout
from imbridge.runner.sandbox.mounts import Arrangement, Mounts
from imbridge.runner.sandbox.probe import bubblewrap_for, require_sandbox, sandbox_problem
from imbridge.runner.sandbox.view import View
from imbridge.runner.scripts import script
from imbridge.runner.variables import kept_back, passed_on, without

__all__ = ["LocalLauncher", "require_sandbox", "sandbox_problem"]

_S = TypeVar("_S", bound=Started)

# Ctrl-C reaches bubblewrap too, which would die of it. `entry` undoes this for the program.
_IGNORE_KEYBOARD_SIGNALS = ("/bin/sh", "-c", 'trap "" INT QUIT; exec "$@"', "sh")


class LocalLauncher:
    """Implements `Launcher`. Raises `Problem` if the project needs a sandbox and has none."""

    def __init__(
        self,
        project: Project,
        folders: Folders,
        home: Home,
        *,
        hidden: Sequence[Path] = (),
        moved_stores: Sequence[Path] = (),
        agent_env: Mapping[str, str] = MappingProxyType({}),
        withheld: Collection[str] = (),
        extra_path: Path | None = None,
        admit_host: Admit | None = None,
        mounts: Mounts | None = None,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        require_sandbox(project)
        self._project = project
        self._workspace = folders.workspace
        self._start_in = folders.mounted_at or folders.workspace
        self._mounts = mounts
        # The bridge may run from the very project, whose place the copy takes.
        self._scripts = scripts.FOLDER
        if mounts and mounts.now.copy and mounts.now.copy.replaces(str(scripts.FOLDER.resolve())):
            self._scripts = scripts.copy_to(folders.settings)
        self._agent_env = agent_env
        self._withheld = withheld
        self._layout = Layout(project, folders, home, hidden, moved_stores, extra_path, environ)
        self._sandboxed = sandbox_problem(project) is None
        self._wrapper: tuple[str, ...] = ()
        if project.sandbox_command and self._sandboxed:
            name, *arguments = project.sandbox_command
            self._wrapper = (str(Path(remembered_program(name) or name).absolute()), *arguments)
        self._bwrap = bubblewrap_for(project)
        self._guards = Guards()
        self._egress = None
        if project.listed_hosts is not None:
            from imbridge.runner.sandbox.egress import Egress

            self._egress = Egress(Hosts(project.listed_hosts, admit_host), folders.settings)
        self._running: set[Started] = set()
        self._wrapped = False  # an adapter may be running a program of its own
        self._latest_view: View | None = None
        self._latest_env = self.environment()

    @property
    def sandboxed(self) -> bool:
        return self._sandboxed

    @property
    def busy(self) -> bool:
        return self._wrapped or any(not tree.exited for tree in self._running)

    @property
    def _arranged(self) -> Arrangement:
        return self._mounts.now if self._mounts else Arrangement()

    @property
    def _copy_mount(self) -> CopyMount:
        assert self._arranged.copy
        return self._arranged.copy

    def environment(self, inherit: tuple[str, ...] = ()) -> Mapping[str, str]:
        return self._environment(Program((), inherit=inherit))

    async def spawn(self, program: Program) -> Process:
        command = self._locate(program)
        with self._starting(program):
            if self._bwrap:
                options, command = await self._sandbox_command(program, command)
                bwrap = (*self._arranged.enter, self._bwrap)
                tree = await ProcessTree.start_bubblewrap(bwrap, options, command, self._on_exit)
            else:
                tree = await ProcessTree.start(self._supervised(command), self._on_exit)
        return self._keep(tree)

    async def wrap(self, program: Program, *, terminal: bool = False) -> Command:
        """This very process must start the command, and stay: it is its parent and its proxy."""
        command, self._wrapped = self._locate(program), True
        if self._bwrap:
            with self._starting(program):
                options, command = await self._sandbox_command(program, command)
            bwrap = (*self._arranged.enter, self._bwrap)
            bwrap = (*_IGNORE_KEYBOARD_SIGNALS, *bwrap) if terminal else (*bwrap, "--new-session")
            command = replace(command, argv=(*bwrap, *options, "--", *command.argv))
        return self._supervised(command)

    def wrap_unconfined(self, program: Program) -> Command:
        """For the owner's terminal: nothing is hidden, but the copy is where the agent knows it."""
        temporary = {"TMPDIR": self._layout.environ.get("TMPDIR", "/tmp")}
        command = self._locate(replace(program, env={**temporary, **program.env}))
        mounts = self._arranged
        if self._bwrap and mounts.copy:
            binds = [(mounts.copy.copy, mounts.copy.original), *((k, k) for k in mounts.copy.kept)]
            binds += ((str(each.source), str(each.path)) for each in mounts.substitutes)
            binds.sort(key=lambda bind: bind[1])
            options = [word for bind in (("/", "/"), *binds) for word in ("--dev-bind-try", *bind)]
            bwrap = (*_IGNORE_KEYBOARD_SIGNALS, *mounts.enter, self._bwrap, *options)
            entry = script("entry", *command.argv, folder=self._scripts)
            command = replace(command, argv=(*bwrap, "--chdir", str(self._workspace), "--", *entry))
        return replace(command, argv=script("reaper", str(os.getpid()), *command.argv))

    def explain(self, output: str, command: str) -> Phrase | None:
        """What the sandbox had to do with a command's failure, and which setting changes that."""
        names = kept_back(without(self._withheld, self._layout.environ), self._latest_env)
        explainer = Explainer(self._layout, names, self._latest_view, self._egress, self._arranged)
        return explainer.explain(output, command)

    async def close(self) -> None:
        """End all that `spawn` started. Repeating this is harmless."""
        await asyncio.gather(*(tree.stop() for tree in self._running))
        self._wrapped = False
        self._guards.release()
        if self._egress:
            await self._egress.close()

    @contextmanager
    def _starting(self, program: Program) -> Iterator[None]:
        self._guards.program_started()
        try:
            yield
        except BaseException as error:
            self._guards.program_ended()
            if isinstance(error, OSError | ValueError):
                name = program.argv[0]
                raise Problem(
                    phrase("`{program}` could not start: {error}", program=name, error=error)
                ) from error
            raise

    def _keep(self, tree: _S) -> _S:
        self._running = {tree, *(other for other in self._running if not other.exited)}
        return tree

    async def _on_exit(self, pid: int) -> None:
        self._guards.program_ended()

    def _environment(self, program: Program, *, activated: bool = True) -> dict[str, str]:
        environ = self._layout.environ
        env = passed_on(environ, (*program.inherit, *self._project.pass_env))
        agent_socket = environ.get("SSH_AUTH_SOCK", "")
        if any(Path(agent_socket).is_relative_to(path) for path in self._project.sandbox_read):
            env["SSH_AUTH_SOCK"] = agent_socket
        if self._bwrap:
            env["TMPDIR"] = "/tmp"
        env = {**self._arranged.variables, **env, **self._agent_env, **program.env}
        env["PATH"] = _lasting_path(env.get("PATH", os.defpath), environ.get("XDG_RUNTIME_DIR"))
        activated &= "PATH" not in program.env
        if activated and (venv := self._mounts and self._mounts.python_environment()):
            env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin{os.pathsep}{env['PATH']}"}
        if self._layout.extra_path:
            env["PATH"] = f"{self._layout.extra_path}{os.pathsep}{env['PATH']}"
        return without(self._withheld, env)

    def _locate(self, program: Program) -> Command:
        env = self._latest_env = self._environment(program)
        name = program.argv[0]
        wanted = str(self._workspace / name) if "/" in name else name
        # The project's environment is for commands, and does not choose the agent or git.
        path = os.get_exec_path(self._environment(program, activated=False))
        folders = (folder for folder in path if folder.startswith("/"))
        found = shutil.which(wanted, path=os.pathsep.join(folders))
        if found is None:
            raise Problem(phrase("`{program}` is not installed, or not on PATH.", program=name))
        return Command((found, *program.argv[1:]), env, self._workspace)

    def _supervised(self, command: Command) -> Command:
        wrapper = [word.replace("{workspace}", str(self._workspace)) for word in self._wrapper]
        return replace(command, argv=script("reaper", str(os.getpid()), *wrapper, *command.argv))

    async def _sandbox_command(
        self, program: Program, command: Command
    ) -> tuple[list[str], Command]:
        """Bubblewrap's options, and the command to run inside."""
        program = replace(program, argv=command.argv)
        view = self._latest_view = self._view(program, command.env)
        options = [*view.options(), "--chdir", str(self._start_in)]
        command = replace(command, argv=script("entry", *command.argv, folder=self._scripts))
        if self._egress:
            options.append("--unshare-net")
            command = await self._egress.route(command, program.model_urls, self._scripts)
        return options, command

    def _view(self, program: Program, env: Mapping[str, str]) -> View:
        return self._layout.view(program, env, self._guards, self._arranged)


def _lasting_path(path: str, runtime_folder: str | None) -> str:
    """fnm reaches its Node.js through a link in the runtime folder, which the sandbox hides."""
    return os.pathsep.join(
        os.path.realpath(folder)
        if runtime_folder and Path(folder).is_relative_to(runtime_folder)
        else folder
        for folder in path.split(os.pathsep)
    )
