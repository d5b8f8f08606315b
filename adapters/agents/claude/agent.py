"""Start Claude Code, and hand its sessions to and from the owner's terminal."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from adapters.agents import homes
from adapters.agents.checks import prepare_checks
from adapters.agents.claude.calls import Calls
from adapters.agents.claude.history import terminal_sessions
from adapters.agents.claude.instructions import gathered
from adapters.agents.claude.login import LoginKeeper, renewal_program
from adapters.agents.claude.owner import INHERITED, Owner, config_folder, home_folder
from adapters.agents.claude.permissions import Permissions
from adapters.agents.claude.profile import Profile
from adapters.agents.claude.program import (
    CLAUDE_MD_VARIABLES,
    FRESH_SYSTEM_PROMPT,
    gated_program,
    terminal_transcript,
)
from adapters.agents.claude.session import OLDEST_VERSION, TESTED_VERSIONS, ClaudeSession
from adapters.agents.claude.settings import NAME, ClaudeSettings
from adapters.agents.gate_client import gate_not_in_force
from adapters.agents.programs import command_line, require_version, version_numbers
from imbridge.ports.agent import Folders, Launch, PastSession, Traits
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Launcher, Program

_SERVERS_RUN_BESIDE_LOGIN = phrase(
    "Its `mcp_servers` start in the copy, with its login. One that loads code from there, as "
    "`npx` does, lets that code read the login and reach the model."
)


class ClaudeAgent:
    """Claude Code, as an `Agent`."""

    traits = Traits(
        gated=True,
        binary="claude",
        tested_versions=TESTED_VERSIONS,
        images=True,
        plan=True,
        compact=True,
        weaker_when_contained=None,
        skill_folders=(homes.CLAUDE_SKILLS, homes.SHARED_SKILLS),
        subagents=True,
        efforts=("low", "medium", "high", "xhigh", "max"),
    )

    def __init__(self, settings: ClaudeSettings) -> None:
        self._settings = settings
        if settings.mcp_servers:
            self.traits = replace(self.traits, weaker_when_contained=_SERVERS_RUN_BESIDE_LOGIN)

    async def start(self, launch: Launch) -> ClaudeSession:
        if "--bare" in self._settings.command:  # skips the hook while reporting it as applied
            raise gate_not_in_force(NAME, "--bare")
        env = launch.launcher.environment(INHERITED)
        owner = await asyncio.to_thread(Owner.read, env)
        instructions = await asyncio.to_thread(gathered, launch.folders.workspace)
        process = await launch.launcher.spawn(
            gated_program(self._settings, launch, owner, instructions)
        )
        profile = Profile(launch.folders)
        login = None
        if launch.launcher.sandboxed and owner.uses_login(env):
            renewal = renewal_program(self._settings, owner, profile, env)
            login = LoginKeeper(owner.login, launch.launcher, renewal)
        calls = Calls(profile, home_folder(env))
        session = ClaudeSession(
            process,
            Permissions(launch.host, calls),
            login,
            profile.folder / "rewind",
            has_servers=bool(self._settings.mcp_servers),
        )
        try:
            prepare_checks()
            await session.open(launch.subagents)
        except BaseException as error:
            await session.close()
            if isinstance(error, Problem) and "unknown option" in process.stderr_tail:
                await self._require_version(launch.launcher)
            raise
        return session

    def attach(self, folders: Folders, resume: str) -> Program:
        """With the owner's own settings, but none from the workspace, where the agent wrote."""
        transcript = terminal_transcript(resume) or Profile(folders).transcript(resume)
        argv = command_line(
            self._settings,
            "claude",
            f"--resume={transcript}",
            "--setting-sources=user",
            "--permission-mode=manual",
            "--add-dir=.",
            FRESH_SYSTEM_PROMPT,
        )
        return Program(argv, CLAUDE_MD_VARIABLES, INHERITED)

    def past_sessions(self, folder: Path, env: Mapping[str, str]) -> Sequence[PastSession]:
        return terminal_sessions(config_folder({**env, **self._settings.env}), folder)

    async def _require_version(self, launcher: Launcher) -> None:
        """An old version rejects the command line before it can report itself."""
        process = await launcher.spawn(Program(command_line(self._settings, "claude", "--version")))
        try:
            found = (await process.stdout.readline()).decode(errors="replace")
        finally:
            await process.stop()
        if numbers := version_numbers(found):
            require_version(NAME, ".".join(map(str, numbers)), OLDEST_VERSION)
