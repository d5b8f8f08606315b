"""A team around a bridge that runs in the test's own process."""

import asyncio
import os
import subprocess
import tempfile
from contextlib import AsyncExitStack
from functools import partial

from click.testing import CliRunner

from imbridge import plugins
from imbridge.bridge.bridge import running_bridge
from imbridge.cli.main import group
from imbridge.config.load import load_config
from imbridge.control.client import order
from imbridge.control.server import serving_control
from imbridge.text.masking import Masker
from tests.inprocess.agent import ScriptedAgent
from tests.inprocess.chat import MemoryChat
from tests.inprocess.clock import FakeClock
from tests.team import BaseTeam


class InProcessTeam(BaseTeam):
    def __init__(self, folder, monkeypatch):
        self.clock = FakeClock()
        self.agent = ScriptedAgent()
        super().__init__(folder, MemoryChat(self.clock))
        self.settings |= {"agent": self.agent.name, "sandbox": "off"}
        self._load = partial(load_config, self.owner.home)
        self._running = AsyncExitStack()
        self._bridge = None
        use_account(monkeypatch, self.owner)
        _install(monkeypatch, {"imbridge.chats": self.chat, "imbridge.agents": self.agent})

    async def start(self):
        self.write_config()
        config, home, enter = self._load(), self.owner.home, self._running.enter_async_context
        bridge = running_bridge(config, home, Masker(config.secrets), clock=self.clock)
        self._bridge = await enter(bridge)
        await enter(serving_control(self._bridge, home, self._load))
        await self.chat.until(lambda: self.chat.listener)
        return self

    async def stop(self):
        await self._running.aclose()

    async def reload(self):
        self.write_config()
        await self._bridge.reload(self._load)

    async def settle(self):
        """Wait until all the work so far is answered or needs a person."""
        await self.chat.listener.settle()

    async def control(self, what, **details):
        """Send an order over the control socket, and return the reply."""
        return await asyncio.to_thread(order, self.owner.home, what, **details)

    async def cli(self, *arguments):
        """Run one of the owner's commands, in a thread."""
        invoke = partial(CliRunner().invoke, group, arguments, catch_exceptions=False)
        done = await asyncio.to_thread(invoke)
        return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)

    def prompts(self):
        """All that the agent has been told, as one text."""
        return "\n".join(self.agent.received)


def use_account(monkeypatch, owner):
    """The bridge must see nothing of the account that runs the tests."""
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in owner.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", owner.env["TMPDIR"])
    monkeypatch.chdir(owner.account)


class _EntryPoints(dict):
    @property
    def names(self):
        return set(self)


class _EntryPoint:
    def __init__(self, plugin):
        self.load = lambda: plugin


def _install(monkeypatch, fakes):
    """Add a fake to the installed adapters of each group."""
    installed = plugins.installed

    def with_fake(group):
        if group not in fakes:
            return installed(group)
        real = {each.name: each for each in installed(group)}
        return _EntryPoints(real | {fakes[group].name: _EntryPoint(fakes[group].plugin)})

    monkeypatch.setattr(plugins, "installed", with_fake)
