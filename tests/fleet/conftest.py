from contextlib import AsyncExitStack

import pytest

from imbridge.common.paths import Home
from imbridge.fleet.link.invitation import Invitation
from imbridge.fleet.worker.joining import join
from tests.fleet.machine import Machine, need_nats
from tests.team import eventually
from tests.tools import free_port


class Fleet:
    """A bridge in this process whose project goes to the label `linux`, and its machines."""

    def __init__(self, team, folder, stack):
        self.team = team
        self.port = free_port()
        self.settings = team.config["fleet"] = {"listen": f"127.0.0.1:{self.port}"}
        team.settings.clear()
        team.settings |= {"agent": "shell", "runners": ["linux"]}
        self._folder = folder
        self._stack = stack

    async def machine(self, name="build", *ports):
        """Not joined yet."""
        machine = Machine(name, self._folder / name, *ports, self.port)
        machine.settings["sandbox"] = "off"
        return await self._stack.enter_async_context(machine)

    async def invite(self, name="build", label="linux", *options):
        invited = await self.team.cli("runner", "invite", name, "--label", label, *options)
        assert invited.returncode == 0, invited.stderr
        return invited.stdout

    async def joined(self, name="build", label="linux"):
        """Not started yet."""
        machine, token = await self.machine(name), await self.invite(name, label)
        await join(Invitation.from_token(token), Home(None, machine.state))
        return machine

    async def running(self, **settings):
        """Start the bridge, and one runner with these keys in its project."""
        await self.team.start()
        machine = await self.joined()
        machine.settings |= settings
        return await machine.start()

    def known(self, name="build"):
        """The runner, as the bridge sees it."""
        return self.team._bridge._fleet._machines[name]

    async def reaches(self, state, name="build"):
        await eventually(lambda: self.known(name).state == state)


@pytest.fixture
async def fleet(team, tmp_path):
    need_nats()
    async with AsyncExitStack() as stack:
        yield Fleet(team, tmp_path, stack)
        await team.stop()
    assert not [log for log in tmp_path.glob("*/*.log") if "Traceback" in log.read_text()]
