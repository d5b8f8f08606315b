"""A third party's agent adapter, written against release 0.1.0.

It obeys the last RUN{command}, WRITE{name text} or ASK{question} in its prompt.
"""

import re
from uuid import uuid4

from imbridge.ports.agent import (
    AgentPlugin,
    CallEnded,
    Finished,
    Question,
    Resumable,
    Said,
    Traits,
    Usage,
)
from imbridge.ports.calls import Change, Run, ToolCall, Write
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Program
from imbridge.ports.settings import AgentSettings


class Settings(AgentSettings):
    greeting: str = "Hello."


class PinnedAgent:
    traits = Traits(gated=True)

    def __init__(self, settings):
        self._settings = settings

    async def start(self, launch):
        return PinnedSession(self._settings, launch)

    def attach(self, folders, resume):
        return None

    def past_sessions(self, folder, env):
        return ()


class PinnedSession:
    version = "1"
    alive = True

    def __init__(self, settings, launch):
        self._settings = settings
        self._launch = launch
        self._token = launch.resume or uuid4().hex
        self._process = None

    async def turn(self, prompt):
        orders = re.findall(r"(RUN|WRITE|ASK)\{(.*?)\}", prompt.text, re.DOTALL)
        if not orders:
            raise Problem(phrase("The pinned agent got no order."))
        yield Resumable(self._token)
        yield Said("Working.")
        # Kept as an agent keeps its transcripts, so it must still be there after an upgrade.
        turns = self._launch.folders.state / f"{self._token}.turns"
        with turns.open("a") as file:
            file.write(".")
        verb, argument = orders[-1]
        if verb == "ASK":
            output = await self._launch.host.ask(Question(argument, ("Red", "Blue")))
        else:
            call = self._call(verb, argument)
            decision = await self._launch.host.decide(call)
            output = await self._do(call.action) if decision.allowed else decision.reason
            yield CallEnded(call.id, decision.allowed, output)
        heading = f"{self._settings.greeting} Turn {len(turns.read_text())} of this session."
        yield Finished(f"{heading}\n\n```\n{output}\n```", Usage(1000, 0.25))

    def _call(self, verb, argument):
        workspace = self._launch.folders.workspace
        if verb == "RUN":
            return ToolCall(uuid4().hex, "Bash", Run(argument), str(workspace))
        name, _, text = argument.partition(" ")
        change = Change(str(workspace / name), f"{text}\n")
        return ToolCall(uuid4().hex, "Write", Write((change,)), str(workspace))

    async def _do(self, action):
        if isinstance(action, Write):
            # From the bridge's own process, outside the sandbox.
            (change,) = action.changes
            (self._launch.folders.workspace / change.path).write_text(change.content)
            return "Written."
        program = Program(("bash", "-c", action.command))
        self._process = process = await self._launch.launcher.spawn(program)
        output = await process.stdout.read()
        return f"{output.decode()}status {await process.wait()} {process.stderr_tail}"

    async def steer(self, prompt):
        return False

    async def interrupt(self):
        if self._process:
            await self._process.stop()

    async def close(self):
        self.alive = False
        await self.interrupt()


plugin = AgentPlugin(Settings, PinnedAgent)
