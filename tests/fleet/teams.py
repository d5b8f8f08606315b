"""Teams whose projects are on a runner. A test sets them up as if they were on the bridge."""

import asyncio
import signal
from contextlib import AsyncExitStack, closing
from copy import deepcopy
from functools import partial

import tomlkit

from imbridge.common.paths import Home
from imbridge.config.load import load_config, load_runner_config
from imbridge.fleet.hub import roster
from imbridge.fleet.worker.joining import join
from imbridge.fleet.worker.membership import Membership
from imbridge.fleet.worker.worker import Worker
from imbridge.store import Store
from tests.fleet.machine import Machine, need_nats
from tests.inprocess.team import InProcessTeam
from tests.team import Team, eventually
from tests.tools import free_port

RUNNER = "build"

_OF_BOTH = ("level", "agent", "agents", "skills")
_OF_THE_BRIDGE = ("rules", "rooms", "users", "branch", "check_retries")


def split(config, port, lease_seconds):
    """One machine's configuration, as a bridge's and a runner's."""
    bridge, runner = deepcopy(config), {"projects": {}}
    bridge["fleet"] = {"listen": f"127.0.0.1:{port}", "lease_seconds": lease_seconds}
    for name, table in config["projects"].items():
        own = {key: table[key] for key in table if key in _OF_THE_BRIDGE or "daily" in key}
        both = {key: table[key] for key in table if key in _OF_BOTH}
        bridge["projects"][name] = own | both | {"runners": [RUNNER]}
        runner["projects"][name] = {key: table[key] for key in table if key not in own}
    agents = config["agents"].items()
    bridge["agents"] = {name: {"models": t["models"]} for name, t in agents if "models" in t}
    return bridge, runner | {"agents": config["agents"], "limits": config["limits"]}


def invitation(home, name=RUNNER, labels=(), seconds=60):
    """As `imbridge runner invite`, without telling the bridge."""
    with closing(Store(home)) as store:
        return roster.invite(store, home, load_config(home).fleet, name, labels, seconds)


class RemoteInProcessTeam(InProcessTeam):
    """The bridge and the runner are in the test's process, with the real server between them."""

    def __init__(self, folder, monkeypatch):
        need_nats()
        super().__init__(folder, monkeypatch)
        self.port = free_port()
        self.runner_home = Home(folder / "runner/config.toml", folder / "runner")
        self.runner_home.create()
        self.worker = None

    @property
    def tasks_folder(self):
        return self.runner_home.tasks

    def write_config(self):
        bridge, runner = split(self.config, self.port, lease_seconds=300)
        self.owner.write(tomlkit.dumps(bridge))
        self.runner_home.config_file.write_text(tomlkit.dumps(runner))

    async def start(self):
        home = self.runner_home
        self.write_config()
        invited = None if home.membership.exists() else invitation(self.owner.home)
        runner = await self._running.enter_async_context(AsyncExitStack())  # stops last
        await super().start()
        if invited:
            await join(invited, home)
        self.worker = Worker(home, Membership.read(home), load_runner_config(home))
        working = asyncio.create_task(self.worker.run())
        runner.push_async_callback(asyncio.gather, working)
        runner.callback(self.worker.stop)
        await eventually(lambda: self.machine.state == "online" or working.done())
        return self

    @property
    def machine(self):
        """The runner, as the bridge sees it."""
        return self._bridge._fleet._machines[RUNNER]

    async def reload(self):
        self.write_config()
        offered = self.machine.projects
        await self.worker.reload(partial(load_runner_config, self.runner_home))
        await eventually(lambda: self.machine.projects is not offered)
        await super().reload()


class RemoteTeam(Team):
    """Both are processes. The runner has the account with the project, and the bridge another."""

    def __init__(self, folder, *chats):
        need_nats()
        super().__init__(folder, *chats)
        self.port, self.lease_seconds = free_port(), 30
        self.runner = Machine(RUNNER, folder, self.port, owner=self.owner)
        (elsewhere := folder / "bridge-account").mkdir()
        self.prefix = ["env", f"HOME={elsewhere}"]

    @property
    def tasks_folder(self):
        return self.runner.state / "tasks"

    async def __aexit__(self, *error):
        try:
            await super().__aexit__(*error)
            if self.runner.is_running:
                assert await self.runner.end(signal.SIGQUIT) == 0
        finally:
            await self.runner.__aexit__(*error)
        assert "Traceback" not in self.runner.log

    def write_config(self):
        bridge, self.runner.config = split(self.config, self.port, self.lease_seconds)
        self.owner.write(tomlkit.dumps(bridge))
        self.runner.env |= self.owner.env | {"IMBRIDGE_HOME": str(self.runner.state)}

    async def start(self):
        home, sessions = Home(None, self.runner.state), self.runner.sessions
        self.write_config()
        invited = None if home.membership.exists() else invitation(self.owner.home)
        await super().start()
        if invited:
            await join(invited, home)
        if self.runner.is_running:
            await eventually(lambda: self.runner.sessions > sessions)
        else:
            await self.runner.start()
        return self

    async def reload(self):
        self.write_config()
        await self.runner.reload()
        return await super().reload()

    def processes(self):
        return self.runner.processes()
