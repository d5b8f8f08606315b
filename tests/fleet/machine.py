"""Another machine: the installed `imbridge runner`, with its own home and network namespace."""

import asyncio
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import tomlkit

from tests.fakes.chat import DEADLINE
from tests.fleet.wire import Wire
from tests.owner import IMBRIDGE, Owner
from tests.team import eventually
from tests.tools import missing

NAMESPACE = Path(__file__).with_name("namespace.py")
_SETTINGS = ("shop/.git/config", ".codex/config.toml", ".config/opencode/*.json")


def need_nats():
    if not any(Path(folder, "nats-server").exists() for folder in ("/usr/sbin", "/usr/bin")):
        missing("nats-server is not installed: apt install nats-server")


class Machine:
    """It reaches `ports`, and those of 127.0.0.1 that any of its settings name."""

    def __init__(self, name, folder, *ports, owner=None):
        self.name = name
        self.owner = owner or Owner(folder)
        self.state = folder / "runner"
        self.env = self.owner.env | {"IMBRIDGE_HOME": str(self.state), "TMPDIR": str(folder)}
        self.project = self.owner.project
        self.settings = {"path": str(self.project), "agent": "shell", "workspace": "in-place"}
        self.config = {"projects": {"shop": self.settings}, "limits": {"spare_agents": 0}}
        self.wires = {port: Wire(port) for port in ports}
        self.wire = self.wires[ports[0]]  # to the bridge
        self.process = None
        self._log = folder / f"{name}.log"
        self.state.mkdir(mode=0o700, parents=True)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        if self.is_running:
            await self.end(signal.SIGKILL)
        for wire in self.wires.values():
            await wire.close()
        print(self.log)  # pytest shows it if the test failed

    @property
    def is_running(self):
        return self.process is not None and self.process.returncode is None

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def write_config(self):
        (self.state / "config.toml").write_text(tomlkit.dumps(self.config))
        (self.state / "config.toml").chmod(0o600)

    async def cli(self, *arguments, input=""):
        """For a command that needs the network, the runner must not be running."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = await self._spawn(arguments, pipes, networked=not self.is_running)
        out, err = await asyncio.wait_for(process.communicate(input.encode()), 2 * DEADLINE)
        assert b"Traceback" not in err, err.decode()
        return subprocess.CompletedProcess(
            arguments, process.returncode, out.decode(), err.decode()
        )

    async def join(self, token):
        joined = await self.cli("runner", "join", input=token)
        assert joined.returncode == 0, joined.stderr

    async def launch(self):
        self.write_config()
        with self._log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = await self._spawn(("runner", "start"), streams)

    async def start(self):
        """Launch the runner, and wait until the bridge has its offer."""
        before = self.sessions
        await self.launch()
        await eventually(lambda: self.sessions > before or not self.is_running)
        assert self.is_running, self.log
        return self

    @property
    def sessions(self):
        return self.log.count("Connected to")

    async def reload(self):
        before = self.log.count("was offered")
        self.write_config()
        self.process.send_signal(signal.SIGHUP)
        await eventually(lambda: self.log.count("was offered") > before)

    async def end(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return await self.exit_code()

    async def exit_code(self):
        return await asyncio.wait_for(self.process.wait(), DEADLINE)

    def processes(self):
        """Every live process but the runner that has its throwaway account as its HOME."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = process.environ().get("HOME") == str(self.owner.account)
                if ours and process.pid != self.process.pid and process.status() != "zombie":
                    found.append(process)
        return found

    async def _spawn(self, arguments, streams, networked=True):
        files = (f for each in _SETTINGS for f in self.owner.account.glob(each) if f.is_file())
        named = tomlkit.dumps(self.config) + "".join(file.read_text() for file in files)
        for port in map(int, re.findall(r"127\.0\.0\.1:(\d+)", named)):
            self.wires.setdefault(port, Wire(port))
        inside, outside = socket.socketpair()
        with outside:
            with inside:
                process = await asyncio.create_subprocess_exec(
                    *(
                        sys.executable,
                        "-IS",
                        NAMESPACE,
                        str(inside.fileno()),
                        *map(str, self.wires),
                    ),
                    *("--", IMBRIDGE, *map(str, arguments)),
                    env=self.env,
                    cwd=self.owner.account,
                    pass_fds=[inside.fileno()],
                    **streams,
                )
            _, listeners, *_ = await asyncio.to_thread(socket.recv_fds, outside, 1, len(self.wires))
        for wire, listener in zip(self.wires.values(), listeners, strict=True):
            if networked:
                await wire.serve(socket.socket(fileno=listener))
            else:
                socket.close(listener)
        return process
