"""The sandbox of a contained task's agent, which has the login and reaches the model."""

import asyncio
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from imbridge.config.saving import write_private
from imbridge.plugins.manifests import all_manifests
from imbridge.ports.process import Command, Program
from imbridge.runner import scripts
from imbridge.runner.contained.commands import CommandSandbox
from imbridge.runner.contained.layout import agents_view, second_tmp
from imbridge.runner.launcher import LocalLauncher
from imbridge.runner.sandbox.view import View
from imbridge.runner.scripts import command_client
from imbridge.runner.variables import PROXY_VARIABLES


class AgentSandbox(LocalLauncher):
    """Implements `Launcher`."""

    def __init__(self, commands: CommandSandbox, *parts: Any, **options: Any) -> None:
        super().__init__(*parts, **options)
        self._commands = commands
        self._client = commands.socket.with_name("client")

    def _environment(self, program: Program, *, activated: bool = True) -> dict[str, str]:
        env = super()._environment(program, activated=False)
        path = os.pathsep.join(filter(self._is_the_owners, env["PATH"].split(os.pathsep)))
        return {**env, "PATH": path, "TMPDIR": program.env.get("TMPDIR", command_client.AGENTS_TMP)}

    def _is_the_owners(self, folder: str) -> bool:
        """Whether no command can put a program there."""
        real = os.path.realpath(folder)
        if not folder.startswith("/") or not os.path.isdir(real):  # noqa: PTH112
            return False
        if self._copy_mount.replaces(real) and not self._arranged.leaves_out(real):
            return False
        return not any(Path(real).is_relative_to(p.resolve()) for p in self._project.sandbox_write)

    async def _sandbox_command(
        self, program: Program, command: Command
    ) -> tuple[list[str], Command]:
        self._commands.block_models(program.model_urls)
        await self._commands.start()
        await asyncio.to_thread(self._write_files)
        options, command = await super()._sandbox_command(program, command)
        bash = shutil.which("bash", path=command.env["PATH"]) or "/bin/bash"
        own = (
            *("--ro-bind", str(self._commands.socket.parent), command_client.SERVER),
            *("--ro-bind", bash, command_client.REAL_BASH),
            *("--bind", str(second_tmp(self._arranged)), command_client.COMMANDS_TMP),
            *("--symlink", scripts.PYTHON, command_client.PYTHON),
        )
        return [*own, *options], command

    def _view(self, program: Program, env: Mapping[str, str]) -> View:
        return agents_view(self._layout, self._guards, self._arranged, program, env, self._client)

    def _write_files(self) -> None:
        """Commands get what `!COMMAND` gets, and nothing that the agent was given."""
        env = self._commands.environment().items()
        entries = (f"{name}={value}" for name, value in env if name.upper() not in PROXY_VARIABLES)
        write_private(self._client.with_name("variables"), "\0".join(entries))
        markers = (name for manifest in all_manifests() for name in manifest.marker_variables)
        write_private(self._client.with_name("markers"), " ".join(markers))
        source = Path(command_client.__file__).read_text()
        write_private(self._client, f"#!{command_client.PYTHON} -IS\n{source}")
        self._client.chmod(0o700)
