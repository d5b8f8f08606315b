"""An agent with no process and no model. Its prompt is its script.

The directives are those of `tests/fakes/anthropic_mock.py`: RUN, TOOL, SAY, PLAN, WAIT, FAIL and
RECALL; the word DIE makes it crash at the end.
Each call goes to the gate, and takes effect if it is allowed.
"""

import asyncio
import json
from itertools import count
from pathlib import Path

from adapters.agents.turns import TaskTurns
from imbridge.ports import agent as port
from imbridge.ports.calls import Change, Read, Replacement, Run, ToolCall, Write
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.settings import AgentSettings
from tests.fakes.anthropic_mock import directives
from tests.team import eventually

USAGE = port.Usage(tokens=120, cost_usd=0.01)  # of every turn


class ScriptedAgent:
    """Implements `Agent`. It outlasts a restart of the bridge, as an agent's transcripts do."""

    name = "scripted"
    traits = port.Traits(gated=True, plan=True, compact=True, efforts=("low", "high"))

    def __init__(self):
        self.plugin = port.AgentPlugin(AgentSettings, lambda settings: self)
        self.sessions = []  # all that were started
        self.prompts = []  # of every turn, in the order in which they began
        self.received = []  # prompts, steered words and the results of calls
        self.key = "good"  # which a session reads as it starts; the model takes no other
        self.transcripts = {}  # by resume token

    async def start(self, launch):
        token = launch.resume or f"session-{len(self.sessions)}"
        self.sessions.append(ScriptedSession(self, launch, token))
        return self.sessions[-1]

    async def has_begun(self, turns):
        """Wait until that many turns have been given their prompt."""
        await eventually(lambda: len(self.prompts) >= turns)

    def attach(self, folders, resume):
        return None

    def past_sessions(self, folder, env):
        return ()


class ScriptedSession:
    """Implements `Session`."""

    version = "1.0"

    def __init__(self, agent, launch, token):
        self.launch = launch
        self.alive = True
        self._agent = agent
        self._token = token
        self._key = agent.key
        self._transcript = agent.transcripts.setdefault(token, [])
        self._turns = TaskTurns()
        self._call_ids = map(str, count(1))

    def turn(self, prompt):
        return self._turns.run(lambda emit: self._play(prompt, emit))

    async def steer(self, prompt):
        self._agent.received.append(prompt.text)
        return True

    async def interrupt(self):
        await self._turns.interrupt()

    async def close(self):
        self.alive = False
        await self._turns.interrupt()

    async def _play(self, prompt, emit):
        emit(port.Resumable(self._token))
        if prompt.mode == "compact":
            self._transcript.clear()
            return port.Finished("", USAGE)
        earlier = " | ".join(self._transcript)
        for record in (self._transcript, self._agent.prompts, self._agent.received):
            record.append(prompt.text)
        if self._key != "good":
            return port.Finished("", USAGE, problem=phrase("Bad key."), login_refused=True)
        answer, messages = "OK", []
        for name, argument in directives(prompt.text):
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
            raise Problem(phrase("The agent died."))
        return port.Finished(answer, USAGE, earlier=tuple(m for m in messages if m is not answer))

    async def _act(self, directive, argument, emit):
        host = self.launch.host
        if directive == "PLAN":
            decision = await host.review_plan(argument)
            return "Accepted." if decision.allowed else decision.reason
        if directive == "RUN":
            return await self._call("Bash", Run(argument), emit)
        tool, _, fields = argument.partition(" ")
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

    async def _call(self, tool, action, emit):
        folder = self.launch.folders.workspace
        call = ToolCall(next(self._call_ids), tool, action, str(folder))
        decision = await self.launch.host.decide(call)
        ok, output = await self._apply(action) if decision.allowed else (False, decision.reason)
        emit(port.CallEnded(call.id, ok, output))
        return output

    async def _apply(self, action):
        folder = self.launch.folders.workspace
        match action:
            case Run(command):
                return await _run(command, folder, self.launch.launcher.environment())
            case Read((path,)):
                return True, Path(folder, path).read_text()
            case Write((change,)):
                file = Path(folder, change.path)
                text = file.read_text() if change.content is None else change.content
                for each in change.replacements:
                    text = text.replace(each.old, each.new, 1)
                file.write_text(text)
                return True, "Written."


async def _run(command, folder, env):
    process = await asyncio.create_subprocess_exec(
        *("bash", "-c", command),
        cwd=folder,
        env=env,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    return process.returncode == 0, output.decode()
