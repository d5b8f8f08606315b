"""Type a prompt, put each confirmation to the gate, and read up to the next ready prompt."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from adapters.agents.gate_client import UNGATED_WHEN_CONTAINED, GateClient
from adapters.agents.programs import stopped
from adapters.agents.pty.settings import PtySettings
from adapters.agents.pty.terminal import Terminal
from adapters.agents.screen import fenced
from imbridge.ports.agent import (
    Busy,
    CallEnded,
    Event,
    Finished,
    Folders,
    Launch,
    PastSession,
    Prompt,
    Said,
    Traits,
)
from imbridge.ports.calls import Other, ToolCall
from imbridge.ports.phrase import Problem
from imbridge.ports.process import Program
from imbridge.ports.turns import TaskTurns

_INTERRUPT_SECONDS = 3
_PLAIN_OUTPUT = {"TERM": "dumb", "NO_COLOR": "1"}
_KEYS_THAT_ACT = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_THOUGHT = re.compile(r"\A\s*<(think|thinking)>.*?</\1>\s*", re.DOTALL)

Emit = Callable[[Event], None]


class PtyAgent:
    """A program with a terminal interface, as an `Agent`."""

    traits = Traits(gated=False, weaker_when_contained=UNGATED_WHEN_CONTAINED)

    def __init__(self, settings: PtySettings) -> None:
        self._settings = settings

    async def start(self, launch: Launch) -> "PtySession":
        program = Program(self._settings.command, {**_PLAIN_OUTPUT, **self._settings.env})
        terminal = await Terminal.open(await launch.launcher.wrap(program, terminal=True))
        session = PtySession(self._settings, launch, terminal)
        try:
            await session.wait_until_ready()
        except BaseException:
            await session.close()
            raise
        return session

    def attach(self, folders: Folders, resume: str) -> None:
        return None

    def past_sessions(self, folder: Path, env: Mapping[str, str]) -> Sequence[PastSession]:
        return ()


class PtySession:
    """A session with a program on a pseudo-terminal."""

    version = ""

    def __init__(self, settings: PtySettings, launch: Launch, terminal: Terminal) -> None:
        self._settings = settings
        self._terminal = terminal
        self._workspace = launch.folders.workspace
        self._untold_brief = launch.brief
        self._gate = GateClient(launch.host)
        self._turns = TaskTurns()

    @property
    def alive(self) -> bool:
        return self._terminal.alive

    def turn(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        return self._turns.run(lambda emit: self._converse(prompt.text, emit))

    async def steer(self, prompt: Prompt) -> bool:
        return False

    async def interrupt(self) -> None:
        await self._turns.interrupt()

    async def close(self) -> None:
        await self._terminal.close()
        await self._turns.interrupt()

    async def wait_until_ready(self) -> None:
        """Wait for the ready prompt. Outside a turn, every confirmation is refused."""
        await self._until_ready(_refuse, lambda event: None)

    async def _converse(self, text: str, emit: Emit) -> Finished:
        # Typed at anything but the ready prompt, a message could answer a confirmation.
        await self.wait_until_ready()
        # One line that starts with a word, so that no part of it is a command of the program's.
        line = _KEYS_THAT_ACT.sub(" ", f"Message: {self._untold_brief} {text}").strip()
        self._terminal.type_line(line)
        self._untold_brief = ""
        try:
            shown = await self._until_ready(lambda screen: self._confirm(screen, emit), emit)
        except asyncio.CancelledError:
            await self._break_off()
            raise
        shown = _THOUGHT.sub("", shown)  # once it is in a code block, the core leaves it alone
        return Finished(fenced(shown) if shown else "")

    async def _until_ready(
        self, confirm: Callable[[str], Awaitable[bool | None]], emit: Emit
    ) -> str:
        """What was shown on the way. `confirm` gives None if its question has gone."""
        terminal, settings = self._terminal, self._settings
        earlier = said = ""
        try:
            while True:
                await terminal.settle(lambda: emit(Busy()))
                screen = terminal.screen.lstrip("\n")
                lines, _, last = screen.rpartition("\n")
                if news := (earlier + lines)[len(said) :]:
                    said += news
                    emit(Said(news))
                if settings.is_confirmation(last):
                    if (allowed := await confirm(screen)) is not None:
                        reply = settings.yes if allowed else settings.no
                        terminal.type_line(reply)
                        earlier += f"{screen.rstrip()} {reply}\n"
                elif settings.is_ready(last):
                    return (earlier + lines).rstrip()
                else:
                    await terminal.change()
        except EOFError:
            status = await terminal.close()
            raise stopped(Path(settings.command[0]).name, status, terminal.screen) from None

    async def _confirm(self, screen: str, emit: Emit) -> bool | None:
        """Withdraws the call if the screen changes, so that a yes answers only what was shown."""
        shown = json.dumps({"screen": screen.rstrip().split("\n")}, ensure_ascii=False, indent=1)
        call = ToolCall("confirmation", "Confirmation", Other(), str(self._workspace), shown)
        decision = asyncio.create_task(self._gate.decide(call))
        change = asyncio.create_task(self._next_screen())
        try:
            done, _ = await asyncio.wait([decision, change], return_when=asyncio.FIRST_COMPLETED)
        finally:
            decision.cancel()
            change.cancel()
            await asyncio.gather(decision, change, return_exceptions=True)
        allowed = None if change in done else decision.result().allowed
        if call_id := self._gate.ended(call.id):
            emit(CallEnded(call_id, bool(allowed)))
        return allowed

    async def _next_screen(self) -> None:
        before = self._terminal.screen
        while self._terminal.screen == before:
            await self._terminal.change()

    async def _break_off(self) -> None:
        """A program that does not come back to its prompt after Ctrl-C is ended."""
        if not self.alive:
            return
        self._terminal.press_control_c()
        try:
            await asyncio.wait_for(self.wait_until_ready(), _INTERRUPT_SECONDS)
        except (TimeoutError, Problem):
            await self._terminal.close()


async def _refuse(screen: str) -> bool:
    return False
