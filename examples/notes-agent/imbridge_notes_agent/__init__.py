"""An example agent adapter. It has no model: it saves each message to a file."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from uuid import uuid4

from imbridge.ports.agent import (
    AgentPlugin,
    CallEnded,
    Event,
    Finished,
    Folders,
    Launch,
    PastSession,
    Prompt,
    Session,
    Traits,
)
from imbridge.ports.calls import Change, ToolCall, Write
from imbridge.ports.phrase import phrase
from imbridge.ports.process import Program
from imbridge.ports.settings import AgentSettings


class NotesSettings(AgentSettings):
    """The keys of `[agents.notes]`."""

    file: str = "NOTE.md"


class NotesAgent:
    """Starts one session for each task."""

    traits = Traits(gated=True)  # true only because `_save` asks before it writes

    def __init__(self, settings: NotesSettings) -> None:
        self._settings = settings

    async def start(self, launch: Launch) -> Session:
        return NotesSession(self._settings.file, launch)

    def attach(self, folders: Folders, resume: str) -> Program | None:
        return None

    def past_sessions(self, folder: Path, env: Mapping[str, str]) -> Sequence[PastSession]:
        return ()


class NotesSession:
    """One task's conversation. Each turn makes one tool call."""

    version = "1.0"

    def __init__(self, file: str, launch: Launch) -> None:
        self.alive = True
        self._file = file
        self._launch = launch
        self._work: asyncio.Task[list[Event]] | None = None

    async def turn(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        # A separate task, so that `interrupt` can cancel the work and the turn can still finish.
        self._work = work = asyncio.create_task(self._save(prompt.text))
        try:
            await asyncio.wait([work])
        finally:
            await self.interrupt()
        for event in [Finished("", interrupted=True)] if work.cancelled() else work.result():
            yield event

    async def _save(self, text: str) -> list[Event]:
        action = Write((Change(self._file, content=text),))
        call = ToolCall(uuid4().hex, "note", action, str(self._launch.folders.workspace))
        decision = await self._launch.host.decide(call)
        if not decision.allowed:
            return [Finished("", problem=phrase("Not saved: {reason}", reason=decision.reason))]

        # The launcher runs the program in the sandbox. This process is outside it.
        process = await self._launch.launcher.spawn(Program(("tee", "--", self._file)))
        try:
            process.stdin.write(text.encode())
            process.stdin.close()
            await process.stdout.read()
            saved = await process.wait() == 0
        finally:
            await process.stop()
        answer = "Saved." if saved else "Could not save it."
        return [CallEnded(call.id, saved, process.stderr_tail), Finished(answer)]

    async def steer(self, prompt: Prompt) -> bool:
        return False  # the core then queues the message

    async def interrupt(self) -> None:
        """Cancelling withdraws a waiting card, or stops the program."""
        if self._work:
            self._work.cancel()
            await asyncio.wait([self._work])

    async def close(self) -> None:
        self.alive = False
        await self.interrupt()


plugin = AgentPlugin(NotesSettings, NotesAgent)
