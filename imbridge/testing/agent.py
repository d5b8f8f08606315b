"""An agent with no process and no model. Its prompt is its script, as docs/testing.md describes."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from itertools import count
from pathlib import Path

from imbridge.ports import agent as port
from imbridge.ports.calls import Change, Read, Replacement, Run, ToolCall, Write
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Program
from imbridge.ports.turns import TaskTurns
from imbridge.testing.script import read_directives

USAGE = port.Usage(tokens=120, cost_usd=0.01)  # of every turn

_DIRECTIVES = "RUN|TOOL|PLAN|SAY|WAIT|FAIL|RECALL"

Emit = Callable[[port.Event], None]
Action = Run | Read | Write


class ScriptedAgent:
    """Implements `Agent`. It outlasts a restart of the bridge, as an agent's transcripts do."""

    name = "scripted"
    traits = port.Traits(gated=True, plan=True, compact=True, efforts=("low", "high"))

    def __init__(self) -> None:
        self.sessions: list[ScriptedSession] = []  # all that were started
        self.prompts: list[str] = []  # of every turn, in the order in which they began
        self.received: list[str] = []  # prompts, steered words and the results of calls
        self.key = "good"  # which a session reads as it starts; the model takes no other
        self.transcripts: dict[str, list[str]] = {}  # by resume token

    async def start(self, launch: port.Launch) -> port.Session:
        token = launch.resume or f"session-{len(self.sessions)}"
        self.sessions.append(ScriptedSession(self, launch, token))
        return self.sessions[-1]

    def attach(self, folders: port.Folders, resume: str) -> Program | None:
        return None

    def past_sessions(self, folder: Path, env: Mapping[str, str]) -> Sequence[port.PastSession]:
        return ()


class ScriptedSession:
    """Implements `Session`. Each call goes to the gate, and takes effect if it is allowed."""

    version = "1.0"

    def __init__(self, agent: ScriptedAgent, launch: port.Launch, token: str) -> None:
        self.launch = launch
        self.alive = True
        self._agent = agent
        self._token = token
        self._key = agent.key
        self._transcript = agent.transcripts.setdefault(token, [])
        self._turns = TaskTurns()
        self._call_ids = map(str, count(1))

    def turn(self, prompt: port.Prompt) -> AsyncGenerator[port.Event, None]:
        return self._turns.run(lambda emit: self._play(prompt, emit))

    async def steer(self, prompt: port.Prompt) -> bool:
        self._agent.received.append(prompt.text)
        return True

    async def interrupt(self) -> None:
        await self._turns.interrupt()

    async def close(self) -> None:
        self.alive = False
        await self._turns.interrupt()

    async def _play(self, prompt: port.Prompt, emit: Emit) -> port.Finished:
        emit(port.Resumable(self._token))
        if prompt.mode == "compact":
            self._transcript.clear()
            return port.Finished("", USAGE)
        earlier = " | ".join(self._transcript)
        for record in (self._transcript, self._agent.prompts, self._agent.received):
            record.append(prompt.text)
        if self._key != "good":
            refusal = phrase("{reason}", reason="Bad key.")
            return port.Finished("", USAGE, problem=refusal, login_refused=True)
        answer, messages = "OK", []
        for name, argument in read_directives(prompt.text, _DIRECTIVES):
            if name == "FAIL":
                return port.Finished("", USAGE, problem=phrase("{reason}", reason=argument))
            if name == "WAIT":
                await asyncio.sleep(float(argument))
            elif name in ("SAY", "RECALL"):
                answer = argument if name == "SAY" else f"RECALL {earlier}"
                messages.append(answer)
                emit(port.Said(answer))
            else:
                result = await self._act(name, argument, emit)
                self._agent.received.append(result)
                answer = f"DONE {result}"
        if "DIE" in prompt.text.split():
            raise Problem(phrase("{reason}", reason="The agent died."))
        return port.Finished(answer, USAGE, earlier=tuple(m for m in messages if m is not answer))

    async def _act(self, directive: str, argument: str, emit: Emit) -> str:
        host = self.launch.host
        if directive == "PLAN":
            decision = await host.review_plan(argument)
            return "Accepted." if decision.allowed else decision.reason
        if directive == "RUN":
            return await self._call("Bash", Run(argument), emit)
        tool, _, fields = argument.partition(" ")
        action: Action
        match tool, json.loads(fields):
            case "Ask", {"text": text, "options": options, "multiple": multiple}:
                answer = await host.ask(port.Question(text, tuple(options), multiple))
                return answer or "Nobody answered."
            case "Read", {"file_path": path}:
                action = Read((path,))
            case "Write", {"file_path": path, "content": content}:
                action = Write((Change(path, content),))
            case "Edit", {"file_path": path, "old_string": old, "new_string": new}:
                action = Write((Change(path, replacements=(Replacement(old, new),)),))
            case _:
                raise ValueError(f"the scripted agent cannot do {directive} {argument}")
        return await self._call(tool, action, emit)

    async def _call(self, tool: str, action: Action, emit: Emit) -> str:
        folder = self.launch.folders.workspace
        call = ToolCall(next(self._call_ids), tool, action, str(folder))
        decision = await self.launch.host.decide(call)
        ok, output = await self._apply(action) if decision.allowed else (False, decision.reason)
        emit(port.CallEnded(call.id, ok, output))
        return output

    async def _apply(self, action: Action) -> tuple[bool, str]:
        folder = self.launch.folders.workspace
        if isinstance(action, Run):
            return await self._run(action.command)
        if isinstance(action, Read):
            return True, Path(folder, action.paths[0]).read_text()
        (change,) = action.changes
        file = Path(folder, change.path)
        text = file.read_text() if change.content is None else change.content
        for each in change.replacements:
            text = text.replace(each.old, each.new, 1)
        file.write_text(text)
        return True, "Written."

    async def _run(self, command: str) -> tuple[bool, str]:
        process = await self.launch.launcher.spawn(Program(("bash", "-c", f"exec 2>&1\n{command}")))
        try:
            process.stdin.close()
            output = await process.stdout.read()
            return await process.wait() == 0, output.decode(errors="replace")
        finally:
            await process.stop()
