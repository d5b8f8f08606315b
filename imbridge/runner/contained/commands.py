"""The sandbox in which all of a contained task's commands run, with one loopback and one /tmp."""

import asyncio
import json
import logging
import os
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from imbridge.common.paths import private_socket, socket_address
from imbridge.config.model import Limits
from imbridge.policy.scope import TMP
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Command, Process, Program
from imbridge.runner.contained import cgroups
from imbridge.runner.contained.layout import commands_view
from imbridge.runner.contained.limits import for_watchdog, why_ended
from imbridge.runner.contained.mounts import ContainedMounts
from imbridge.runner.contained.served_command import ServedCommand
from imbridge.runner.contained.tool_settings import ToolSettings, write_tool_settings
from imbridge.runner.launcher import LocalLauncher
from imbridge.runner.process import ProcessTree
from imbridge.runner.scripts import PYTHON, script
from imbridge.runner.scripts.command_client import AGENTS_TMP, request
from imbridge.runner.workspace.scan import owner_git
from imbridge.util.background import Background, in_thread

log = logging.getLogger(__name__)

OnLimit = Callable[[list[str], Phrase], None]  # the commands that were ended, and why

_ANSWER_SECONDS = 30
_OWNERS_FILES = ("GIT_CONFIG_GLOBAL", "SSH_AUTH_SOCK")


class CommandSandbox(LocalLauncher):
    """Implements `Launcher`. It starts on first use, and lasts until `close`."""

    _mounts: ContainedMounts

    def __init__(self, limits: Limits, on_limit: OnLimit, *parts: Any, **options: Any) -> None:
        super().__init__(*parts, **options)
        self.socket = self._layout.folders.settings / "commands/socket"
        self._limits, self._on_limit = limits, on_limit
        self._server: ProcessTree | None = None
        self._one_start = asyncio.Lock()
        self._listening = Background()

    @property
    def is_running(self) -> bool:
        return bool(self._server and not self._server.exited)

    async def spawn(self, program: Program) -> Process:
        command = replace(self._locate(program), cwd=self._start_in)
        await self.start()
        with self._starting(program):
            ended = self._guards.program_ended
            return self._keep(await ServedCommand.start(self.socket, command, ended))

    async def wrap(self, program: Program, *, terminal: bool = False) -> Command:
        command = self._locate(program)
        await self.start()
        client = script("command_client", str(self.socket), str(self._start_in), *command.argv)
        return replace(command, argv=client)

    def block_models(self, model_urls: Iterable[str]) -> None:
        assert self._egress
        self._egress.hosts.block_models(model_urls)

    async def start(self) -> None:
        async with self._one_start:
            if self.is_running:
                return
            with self._starting(Program(("bwrap",))):
                self._server = self._keep(await self._start_server())
            self._listening.start(self._pass_on_reports(self._server))

    async def hold(self) -> asyncio.StreamWriter:
        """Stop every command where it is, until the result is closed."""
        reader, writer = await self._ask("hold")
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                if await reader.read(1) != b"\1":
                    raise Problem(phrase("The task's processes could not be paused."))
        except BaseException:
            writer.close()
            raise
        return writer

    async def in_foreground(self) -> set[int]:
        """The commands that have not returned yet, by their ids inside the sandbox."""
        with suppress(OSError, ValueError):
            reader, writer = await self._ask("list")
            try:
                return set(json.loads(await asyncio.wait_for(reader.read(), _ANSWER_SECONDS)))
            finally:
                writer.close()
        return set()

    async def close(self) -> None:
        async with self._one_start:
            await self._listening.close()
            await super().close()
            for file in (self.socket, self.socket.with_name("variables")):
                file.unlink(missing_ok=True)

    def _environment(self, program: Program, *, activated: bool = True) -> dict[str, str]:
        env = super()._environment(program, activated=activated)
        return {name: value for name, value in env.items() if name not in _OWNERS_FILES}

    async def _ask(self, what: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        with socket_address(self.socket) as address:
            reader, writer = await asyncio.open_unix_connection(address)
        writer.write(b"\0" + request(what))
        return reader, writer

    async def _start_server(self) -> ProcessTree:
        assert self._egress and self._bwrap  # noqa: PT018
        relay = await self._egress.open(self.environment())
        layout, git = self._layout, owner_git(Path(self._copy_mount.original))
        folder = layout.folders.settings / "tools"
        tools = await write_tool_settings(folder, git, layout.account, layout.environ)
        options, folders = await in_thread(self._build, tools, relay.socket)
        parent, name = cgroups.delegated(), f"task-{os.urandom(4).hex()}"
        group = parent and parent / name
        limits = for_watchdog(self._limits, folders, self._mounts.writing_since, group)
        joining = cgroups.create(group, limits) if group else ()

        async def on_exit(pid: int) -> None:
            await self._on_exit(pid)
            if group:
                cgroups.remove(group)

        with self._listen() as listener:
            settings = {
                "listener": listener.fileno(),
                "proxy": str(relay.socket),
                "ports": relay.ports,
                "variables": relay.variables,
                "limits": limits,
            }
            server = script("command_server", json.dumps(settings), folder=self._scripts)
            argv = script("entry", *server, folder=self._scripts)
            bwrap = (*joining, *self._arranged.enter, self._bwrap)
            command = Command(argv, self._server_variables(), self._workspace)
            return await ProcessTree.start_bubblewrap(
                bwrap, options, command, on_exit, [listener.fileno()]
            )

    def _server_variables(self) -> Mapping[str, str]:
        """Enough to be known as this task's. Each command brings its own."""
        env = self._environment(Program((PYTHON,)))
        return {name: env[name] for name in ("PATH", "HOME") if name in env}

    def _build(self, tools: ToolSettings, proxy: Path) -> tuple[list[str], list[Path]]:
        """Bubblewrap's options, and the folders that commands can write to."""
        layout, mounts = self._layout, self._mounts
        if not mounts.now.tmp:
            mounts.begin()
        caches = list(mounts.empty_caches())
        view = commands_view(layout, self._guards, mounts.now, caches, tools, proxy)
        self._latest_view = view
        writable = [Path(folder) for folder in (self._copy_mount.original, TMP, AGENTS_TMP)]
        writable += (each.path for each in (*caches, *mounts.now.substitutes))
        options = [*view.options(), "--unshare-net", "--as-pid-1", "--chdir", "/"]
        return options, [*writable, *self._project.sandbox_write]

    def _listen(self) -> socket.socket:
        """Clients can connect at once, and wait until the server is up."""
        self.socket.parent.mkdir(mode=0o700, exist_ok=True)
        self.socket.unlink(missing_ok=True)
        listener = private_socket(self.socket)
        listener.listen()
        return listener

    async def _pass_on_reports(self, server: ProcessTree) -> None:
        async for line in server.stdout:
            report = json.loads(line)
            self._on_limit(report["commands"], why_ended(report["limit"], self._limits))
        await server.wait()
        log.warning("A task's command sandbox ended: %s", server.stderr_tail.strip())
        self._on_limit([], phrase("the sandbox failed: {detail}", detail=server.stderr_tail[-300:]))
