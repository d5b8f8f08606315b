"""Starts one task's programs: with few variables, in the sandbox, and never to outlive it."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from imbridge.config.model import Project
from imbridge.paths import Home
from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Command, Process, Program
from imbridge.runner.environment import kept_back, passed_on, without
from imbridge.runner.process import ProcessTree
from imbridge.runner.sandbox.egress import Egress
from imbridge.runner.sandbox.explain import Explainer
from imbridge.runner.sandbox.guards import Guards
from imbridge.runner.sandbox.hosts import Hosts
from imbridge.runner.sandbox.layout import Layout
from imbridge.runner.sandbox.probe import (
    ISOLATION,
    find_bubblewrap,
    require_sandbox,
    sandbox_problem,
)
from imbridge.runner.sandbox.view import View
from imbridge.runner.scripts import script

__all__ = ["Enclosure", "require_sandbox", "sandbox_problem"]

# Ctrl-C reaches bubblewrap too, which would die of it. `entry` undoes this for the program.
_DEAF_TO_KEYBOARD = ("/bin/sh", "-c", 'trap "" INT QUIT; exec "$@"', "sh")


class Enclosure:
    """Implements `Launcher`. Raises `Problem` if the project needs a sandbox and has none."""

    def __init__(
        self,
        project: Project,
        folders: Folders,
        home: Home,
        *,
        hidden: Sequence[Path] = (),
        agent_env: Mapping[str, str] = MappingProxyType({}),
        withheld: Collection[str] = (),
        extra_path: Path | None = None,
        admit_host: Callable[[str], Awaitable[bool]] | None = None,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        require_sandbox(project)
        self._project = project
        self._workspace = folders.workspace
        self._agent_env = agent_env
        self._withheld = withheld
        self._layout = Layout(project, folders, home, hidden, extra_path, environ)
        self._sandboxed = sandbox_problem(project) is None
        self._wrapper = project.sandbox_command if self._sandboxed else ()
        self._bwrap = find_bubblewrap() if self._sandboxed and not self._wrapper else None
        self._guards = Guards()
        self._egress = None
        if project.allow_hosts is not None:
            self._egress = Egress(Hosts(project.allow_hosts, admit_host), folders.settings)
        self._running: set[ProcessTree] = set()
        self._latest_view: View | None = None
        self._latest_env = self.environment()

    @property
    def sandboxed(self) -> bool:
        return self._sandboxed

    def environment(self, inherit: tuple[str, ...] = ()) -> Mapping[str, str]:
        return self._environment(Program((), inherit=inherit))

    async def spawn(self, program: Program) -> Process:
        command = self._locate(program)
        with self._starting(program):
            if self._bwrap:
                options, command = await self._enclose(program, command)
                tree = await ProcessTree.start_bubblewrap(self._bwrap, options, command, self._tidy)
            else:
                tree = await ProcessTree.start(self._supervised(command), self._tidy)
        self._running = {tree, *(other for other in self._running if not other.exited)}
        return tree

    async def wrap(self, program: Program, *, terminal: bool = False) -> Command:
        """This very process must start the command, and stay: it is its parent and its proxy."""
        command = self._locate(program)
        if self._bwrap:
            with self._starting(program):
                options, command = await self._enclose(program, command)
            bwrap = (
                (*_DEAF_TO_KEYBOARD, self._bwrap) if terminal else (self._bwrap, "--new-session")
            )
            command = replace(command, argv=(*bwrap, *options, "--", *command.argv))
        return self._supervised(command)

    def explain(self, output: str, command: str) -> Phrase | None:
        """What the sandbox had to do with a command's failure, and which setting changes that."""
        names = kept_back(without(self._withheld, self._layout.environ), self._latest_env)
        explainer = Explainer(self._layout, names, self._latest_view, self._egress)
        return explainer.explain(output, command)

    async def close(self) -> None:
        """End all that `spawn` started. Repeating this is harmless."""
        await asyncio.gather(*(tree.stop() for tree in self._running))
        self._guards.release()
        if self._egress:
            await self._egress.close()

    @contextmanager
    def _starting(self, program: Program) -> Iterator[None]:
        self._guards.hold()
        try:
            yield
        except BaseException as error:
            self._guards.let_go()
            if isinstance(error, OSError | ValueError):
                name = program.argv[0]
                raise Problem(
                    phrase("`{program}` could not start: {error}", program=name, error=error)
                ) from error
            raise

    async def _tidy(self, pid: int) -> None:
        self._guards.let_go()

    def _environment(self, program: Program) -> dict[str, str]:
        environ = self._layout.environ
        env = passed_on(environ, (*program.inherit, *self._project.pass_env))
        agent_socket = environ.get("SSH_AUTH_SOCK", "")
        if any(Path(agent_socket).is_relative_to(path) for path in self._project.sandbox_read):
            env["SSH_AUTH_SOCK"] = agent_socket
        if self._bwrap:
            env["TMPDIR"] = "/tmp"
        env |= {**self._agent_env, **program.env}
        env.setdefault("PATH", os.defpath)
        if self._layout.extra_path:
            env["PATH"] = f"{self._layout.extra_path}{os.pathsep}{env['PATH']}"
        return without(self._withheld, env)

    def _locate(self, program: Program) -> Command:
        env = self._latest_env = self._environment(program)
        name = program.argv[0]
        wanted = str(self._workspace / name) if "/" in name else name
        folders = (folder for folder in os.get_exec_path(env) if folder.startswith("/"))
        found = shutil.which(wanted, path=os.pathsep.join(folders))
        if found is None:
            raise Problem(phrase("`{program}` is not installed, or not on PATH.", program=name))
        return Command((found, *program.argv[1:]), env, self._workspace)

    def _supervised(self, command: Command) -> Command:
        wrapper = [word.replace("{workspace}", str(self._workspace)) for word in self._wrapper]
        if wrapper:
            wrapper[0] = str(Path(shutil.which(wrapper[0]) or wrapper[0]).absolute())
        return replace(command, argv=script("reaper", str(os.getpid()), *wrapper, *command.argv))

    async def _enclose(self, program: Program, command: Command) -> tuple[list[str], Command]:
        """Bubblewrap's options, and the command to run inside."""
        view = self._layout.view(replace(program, argv=command.argv), command.env, self._guards)
        self._latest_view = view
        options = [*ISOLATION, *view.options(), "--chdir", str(self._workspace)]
        command = replace(command, argv=script("entry", *command.argv))
        if self._egress:
            options.append("--unshare-net")
            command = await self._egress.route(command, program.model_urls)
        return options, command
