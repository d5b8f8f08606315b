"""One task's folders, the real sandbox, and a host whose decisions the test makes."""

import asyncio
import importlib
import subprocess
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

import psutil

from imbridge.common.paths import Home
from imbridge.config.model import Project
from imbridge.plugins import agent_plugin
from imbridge.policy.scope import CopyMount
from imbridge.ports.agent import Folders, Launch, Prompt, Resumable, Said
from imbridge.ports.calls import Decision
from imbridge.runner.launcher import LocalLauncher
from imbridge.runner.sandbox.mounts import Mounts
from imbridge.runner.sandbox.probe import bubblewrap_for
from tests.adapters.agents.dead_end import dead_end
from tests.adapters.agents.rig import write_files
from tests.tools import clean_environment, need_bubblewrap

DEADLINE = 120


async def until(condition):
    async with asyncio.timeout(DEADLINE):
        while not (result := condition()):
            await asyncio.sleep(0.02)
    return result


@dataclass
class Waiting:
    """A call, question or plan that waits for the test."""

    subject: object
    reply: asyncio.Future = field(default_factory=asyncio.Future)

    def allow(self):
        self.reply.set_result(Decision(True))

    def deny(self, reason=""):
        self.reply.set_result(Decision(False, reason))

    @property
    def withdrawn(self):
        return self.reply.cancelled()


class Host:
    def __init__(self):
        self.reset()

    def reset(self):
        self.calls = []
        self.new_hosts = []
        self.waiting = asyncio.Queue()
        self.rule = lambda call: None  # a Decision, or None to make the call wait

    def allow_all(self):
        self.rule = lambda call: Decision(True)

    def deny_all(self, reason=""):
        self.rule = lambda call: Decision(False, reason)

    async def decide(self, call):
        self.calls.append(call)
        return self.rule(call) or await self.ask(call)

    async def ask(self, subject):
        waiting = Waiting(subject)
        self.waiting.put_nowait(waiting)
        return await waiting.reply

    review_plan = ask

    async def admit(self, host):
        self.new_hosts.append(host)
        return False


class Turn:
    """Runs in the background. Awaiting it gives its `Finished`."""

    def __init__(self, session, prompt, host):
        self.events = []
        self._host = host
        self.task = asyncio.create_task(self._collect(session.turn(prompt)))

    async def _collect(self, events):
        async for event in events:
            self.events.append(event)
        return self.events[-1]

    def __await__(self):
        return asyncio.wait_for(self.task, DEADLINE).__await__()

    async def next_waiting(self):
        await until(lambda: not self._host.waiting.empty() or self.task.done())
        assert not self._host.waiting.empty(), f"nothing waited: {self.task.result()}"
        return self._host.waiting.get_nowait()

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def said(self):
        return "".join(event.text for event in self.of(Said))

    @property
    def token(self):
        return self.of(Resumable)[-1].token


class Bench:
    def __init__(self, root, adapter):
        self.adapter = adapter
        self.root = root
        self.home = root / "home"
        self.environ = clean_environment(self.home)
        self.bridge = Home(root / "bridge/config.toml", root / "bridge")
        self.folders = self.new_task("one")
        self.workspace = self.folders.workspace
        self.host = Host()
        self.table = {}
        self.project = {"sandbox": "required"}
        self.rig = None
        self.outbound = []  # what was asked of the owner's proxy
        self._turns, self._sessions, self._launchers = [], [], []

    def new_task(self, name):
        task = self.bridge.tasks / name
        folders = Folders(task / "workspace", task / "state", task / "settings")
        for folder in (folders.workspace, folders.state, folders.settings):
            folder.mkdir(parents=True)
        subprocess.run(["git", "init", "-q", folders.workspace], env=self.environ, check=True)
        return folders

    def mount(self):
        """Show the workspace at the path of an owner's folder, as a task's copy is. Returns it."""
        original = self.root / "shop"
        subprocess.run(["git", "init", "-q", original], env=self.environ, check=True)
        self.folders = replace(self.folders, mounted_at=original)
        return original

    @property
    def settings(self):
        return agent_plugin(self.adapter).settings.model_validate(self.table)

    @property
    def agent(self):
        return agent_plugin(self.adapter).create(self.settings)

    async def start(self, folders=None, **launch):
        folders = folders or self.folders
        if self.project["sandbox"] == "required":
            need_bubblewrap()
        project, mounts = (
            Project(path=folders.mounted_at or folders.workspace, **self.project),
            None,
        )
        if folders.mounted_at:
            copy = CopyMount(str(folders.workspace), str(folders.mounted_at))
            task = folders.state.parent
            mounts = Mounts(bubblewrap_for(project), project, self.bridge, task, copy, self.environ)
        launcher = LocalLauncher(
            project,
            folders,
            self.bridge,
            agent_env=self.settings.env,
            admit_host=self.host.admit,
            mounts=mounts,
            environ=self.environ,
        )
        self._launchers.append(launcher)
        async with asyncio.timeout(DEADLINE):
            self.session = await self.agent.start(Launch(folders, launcher, self.host, **launch))
        self._sessions.append(self.session)
        return self.session

    async def in_one_session(self, *checks):
        """Starting a real agent takes far longer than a check. Each gets a host with no past."""
        await self.start()
        for check in checks:
            if not self.session.alive:  # some agents can be stopped only by being ended
                await self.start()
            self.host.reset()
            await check(self, self.rig)

    def turn(self, *scripts, **prompt):
        """In the latest session. As in the core, the speaker's name comes first."""
        speaker = ["Ada:"] if self.rig else []
        return self.send(Prompt(" ".join([*speaker, *scripts]), **prompt))

    def send(self, prompt):
        self._turns.append(Turn(self.session, prompt, self.host))
        return self._turns[-1]

    def processes(self):
        """The live processes that this test started in its folders."""
        found = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.cwd().startswith(str(self.root)):
                    found.append(process)
        return found

    def sleepers(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if process.cmdline() == ["sleep", "600"]:
                    found.append(process)
        return found

    async def close(self):
        for turn in self._turns:
            turn.task.cancel()
        await asyncio.gather(*(turn.task for turn in self._turns), return_exceptions=True)
        for closable in (*self._sessions, *self._launchers):
            await closable.close()


async def denied_calls(bench, *scripts):
    bench.host.deny_all()
    for script in scripts:  # some agents end their turn at a denial
        assert (await bench.turn(script)).problem is None
    return bench.host.calls


def actions(calls):
    return [call.action for call in calls]


@asynccontextmanager
async def plain_bench(root, adapter):
    bench = Bench(root.resolve(), adapter)
    async with dead_end(bench.environ, bench.outbound):
        try:
            yield bench
        finally:
            await bench.close()


@asynccontextmanager
async def rigged_bench(root, name):
    """With a real agent CLI and its scripted model, as `bench.rig`."""
    rig_class = importlib.import_module(f"tests.adapters.agents.rigs.{name}").RIG
    bench = Bench(root.resolve(), rig_class.adapter)
    bench.rig = rig_class(bench.home, bench.workspace)
    async with dead_end(bench.environ, bench.outbound), bench.rig.model():
        bench.table = bench.rig.table()
        write_files(bench.home, bench.rig.home_files())
        try:
            yield bench
        finally:
            await bench.close()
