import socket
import sys

import pytest

from imbridge.common.paths import socket_address
from tests.runner.sandbox.machine import Machine
from tests.tools import need_bubblewrap, need_programs


@pytest.fixture
async def machine(tmp_path):
    need_bubblewrap()
    need_programs("curl", "wget", "ssh-agent")
    machine = Machine(tmp_path.resolve())
    yield machine
    await machine.close()


@pytest.fixture
def listen():
    """Opens a unix socket, and gives a command that prints `connected` if it can reach it."""
    opened = []

    def listen(path):
        opened.append(socket.socket(socket.AF_UNIX))
        if isinstance(path, str):
            opened[-1].bind(f"\0{path}")
            steps = f's.connect("\\0{path}")'
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            with socket_address(path) as address:
                opened[-1].bind(address)
            steps = f'os.chdir("{path.parent}"); s.connect("{path.name}")'
        opened[-1].listen()
        code = f'import os, socket; s = socket.socket(socket.AF_UNIX); {steps}; print("connected")'
        return f"{sys.executable} -c '{code}' 2>/dev/null"

    yield listen
    for each in opened:
        each.close()
