"""Keep a subscription login fresh although the sandbox shows it read-only.

Claude Code renews its login by locking and replacing files in the owner's folder, which also holds
settings and hooks. Where it cannot, it leaves the login alone and reads it again once it changes.
So `claude auth status`, which renews the login and runs no model, is given that folder instead.
"""

import asyncio
import logging
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from adapters.agents.claude.owner import INHERITED, Owner, read_object
from adapters.agents.claude.profile import Profile
from adapters.agents.claude.settings import ClaudeSettings
from adapters.agents.programs import command_line
from imbridge.ports.phrase import Problem
from imbridge.ports.process import Launcher, Program

_DUE_SECONDS = 270  # before expiry; Claude Code renews nothing until 300
_CHECK_SECONDS = 30  # not one long sleep, which would stand still while a laptop does
_RENEWAL_SECONDS = 30
_LOGIN_URLS = ("https://platform.claude.com", "https://api.anthropic.com")
# Away from the workspace, whose settings and git configuration the agent may have written.
_AWAY = ("/bin/sh", "-c", 'cd / && exec "$@"', "sh")

_log = logging.getLogger(__name__)


def renewal_program(
    settings: ClaudeSettings, owner: Owner, profile: Profile, given: Mapping[str, str]
) -> Program:
    folders = [
        folder
        for folder in map(Path, os.get_exec_path(given))
        if folder.is_absolute() and not folder.is_relative_to(profile.folders.workspace)
    ]
    return Program(
        (*_AWAY, *command_line(settings, "claude", "auth", "status")),
        {
            **owner.variables(given),
            "CLAUDE_CONFIG_DIR": str(profile.folder),
            "PATH": os.pathsep.join(map(str, folders)),
        },
        INHERITED,
        writable=(owner.folder, owner.login),
        model_urls=_LOGIN_URLS,
    )


class LoginKeeper:
    """Renews the owner's login before it expires."""

    def __init__(self, login: Path, launcher: Launcher, renewal: Program) -> None:
        self._login = login
        self._launcher = launcher
        self._program = renewal
        self._renewal: asyncio.Task[None] | None = None
        self._watch = asyncio.create_task(self._keep_fresh())

    async def renew_if_due(self) -> None:
        if (not self._renewal or self._renewal.done()) and self._due():
            self._renewal = asyncio.create_task(self._renew())
        await self._renewed()

    async def close(self) -> None:
        self._watch.cancel()
        await asyncio.wait([self._watch])
        await self._renewed()

    async def _renewed(self) -> None:
        """Never cancels it: a renewal cut short can use up the old login and lose the new."""
        if self._renewal:
            await asyncio.shield(self._renewal)

    async def _keep_fresh(self) -> None:
        while True:
            await self.renew_if_due()
            await asyncio.sleep(_CHECK_SECONDS)

    def _due(self) -> bool:
        with suppress(Problem):
            match read_object(self._login).get("claudeAiOauth"):
                case {"expiresAt": int(at) | float(at), "refreshToken": str(token)} if token:
                    return at / 1000 - time.time() < _DUE_SECONDS
        return False

    async def _renew(self) -> None:
        """A failure is left to the turn, which reports that the login was refused."""
        try:
            process = await self._launcher.spawn(self._program)
            try:
                await asyncio.wait_for(process.wait(), _RENEWAL_SECONDS)
            finally:
                await process.stop()
        except (Problem, TimeoutError) as error:
            _log.warning("Could not renew Claude Code's login: %r", error)
