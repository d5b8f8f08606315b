"""Run each prompt with bash, once the gate has allowed it."""

import asyncio
import codecs
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from pathlib import Path

from adapters.agents.gate_client import GateClient
from adapters.agents.programs import command_line, tail
from adapters.agents.screen import Output, fenced, plain_text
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
from imbridge.ports.calls import Run, ToolCall
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.process import Program
from imbridge.ports.settings import AgentSettings
from imbridge.ports.turns import TaskTurns

_LONGEST_COMMAND = 100_000  # bytes; Linux refuses an argument of more than 128 KiB
# On the command's own line, so that bash's messages give the line numbers that were typed.
_REDIRECTIONS = "exec 2>&1 </dev/null; "


class ShellAgent:
    """Bash, as an `Agent`."""

    traits = Traits(gated=True, binary="bash", commands_only=True, weaker_when_contained=None)

    def __init__(self, settings: AgentSettings) -> None:
        self._bash = command_line(settings, "bash", "--noprofile", "--norc", "-c")

    async def start(self, launch: Launch) -> "ShellSession":
        return ShellSession(self._bash, launch)

    def attach(self, folders: Folders, resume: str) -> None:
        return None

    def past_sessions(self, folder: Path, env: Mapping[str, str]) -> Sequence[PastSession]:
        return ()


class ShellSession:
    """A session in which each turn is one command line."""

    version = ""

    def __init__(self, bash: tuple[str, ...], launch: Launch) -> None:
        self._bash = bash
        self._launch = launch
        self._gate = GateClient(launch.host)
        self._turns = TaskTurns()
        self.alive = True

    def turn(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        return self._turns.run(lambda emit: self._gate_and_run(prompt.text.strip(), emit))

    async def steer(self, prompt: Prompt) -> bool:
        return False

    async def interrupt(self) -> None:
        await self._turns.interrupt()

    async def close(self) -> None:
        self.alive = False
        await self._turns.interrupt()

    async def _gate_and_run(self, command: str, emit: Callable[[Event], None]) -> Finished:
        if fault := _fault(command):
            return Finished("", problem=fault)
        call = ToolCall("shell", "Bash", Run(command), str(self._launch.folders.workspace))
        decision = await self._gate.decide(call)
        call_id = self._gate.ended(call.id) or call.id
        if not decision.allowed:
            emit(CallEnded(call_id, False, decision.reason))
            return Finished("", problem=_refusal(decision.reason))
        output = Output()
        try:
            status = await self._run(command, output, emit)
        except asyncio.CancelledError:
            emit(CallEnded(call_id, False, tail(output.text())))
            raise
        text = output.text().strip("\n")
        emit(CallEnded(call_id, status == 0, tail(text)))
        return Finished(_answer(text, status))

    async def _run(self, command: str, output: Output, emit: Callable[[Event], None]) -> int:
        program = Program((*self._bash, _REDIRECTIONS + command), env={"BASH_ENV": ""})
        process = await self._launch.launcher.spawn(program)
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        try:
            while chunk := await process.stdout.read(2**16):
                emit(Busy() if output.full else Said(plain_text(decoder.decode(chunk))))
                output.add(chunk)
            status = await process.wait()
            # A syntax error in the first line is reported before the redirections take effect.
            output.add(process.stderr_tail.replace(_REDIRECTIONS, "").encode())
            return status
        finally:
            await process.stop()


def _fault(command: str) -> Phrase | None:
    if not command:
        return phrase("There is no command to run. Type `!` and then the command.")
    if "\0" in command:
        return phrase("A command cannot contain a null character.")
    if len(command.encode(errors="replace")) > _LONGEST_COMMAND:
        return phrase("A command can be at most {size} kB long.", size=_LONGEST_COMMAND // 1000)
    return None


def _refusal(reason: str) -> Phrase:
    if reason:
        return phrase("The command was not run: {reason}", reason=reason)
    return phrase("The command was not run.")


def _answer(text: str, status: int) -> str:
    """The status is written as a shell would write it, because an answer is not translated."""
    parts = [fenced(text)] if text else []
    if status or not text:
        parts.append(f"`exit {status}`")
    return "\n\n".join(parts)
