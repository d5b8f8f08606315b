"""Starts an ACP agent."""

import asyncio
import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from adapters.agents.acp.preset import Preset
from adapters.agents.instructions import with_nested
from imbridge.ports.agent import Folders, Launch, PastSession, Session, Traits
from imbridge.ports.process import Program


class AcpAgent:
    """An agent that speaks ACP, as its preset describes it."""

    def __init__(self, preset: Preset) -> None:
        self._preset = preset

    @property
    def traits(self) -> Traits:
        return self._preset.traits

    async def start(self, launch: Launch) -> Session:
        launch = await with_nested(launch, *self._preset.instruction_files)
        process = await launch.launcher.spawn(self._preset.program(launch))
        try:
            # The protocol's models take a second to import, during which the agent boots.
            await asyncio.to_thread(importlib.import_module, "acp")
        except BaseException:
            await process.stop()
            raise
        from adapters.agents.acp.session import AcpSession

        session = AcpSession(self._preset, process, launch)
        try:
            await session.open()
        except BaseException:
            await session.close()
            raise
        return session

    def attach(self, folders: Folders, resume: str) -> Program | None:
        return None

    def past_sessions(self, folder: Path, env: Mapping[str, str]) -> Sequence[PastSession]:
        return ()
