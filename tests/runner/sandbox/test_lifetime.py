"""No process outlives its task or the bridge, and a missing sandbox is never passed over."""

import asyncio
import json
import shutil
import signal
import sys
import time

import psutil
import pytest

from imbridge.config.model import Project
from imbridge.ports.phrase import Problem
from imbridge.ports.process import Program
from imbridge.runner.launcher import sandbox_problem
from tests.runner.sandbox.machine import DEADLINE, until, write
from tests.tools import ROOT, need_bubblewrap

KINDS = {
    "sandbox": {},
    "closed": {"allow_hosts": []},
    "none": {"sandbox": "off"},
    "wrapper": {"sandbox_command": ["env", "WRAPPED=1"]},
}
every_kind = pytest.mark.parametrize("settings", KINDS.values(), ids=KINDS)

SCATTER = """
trap '' TERM HUP
sleep 600 &
setsid sleep 600 >/dev/null 2>&1 &
(setsid sh -c 'sleep 600 & exit' >/dev/null 2>&1 &)
read
"""
BRIDGE = """
import asyncio, json, pathlib, subprocess, sys
from imbridge.ports.process import Program
from tests.runner.sandbox.machine import Machine

async def main(root, settings, how, script):
    launcher = Machine(pathlib.Path(root)).enclose(**json.loads(settings))
    program = Program(("bash", "-c", script))
    if how == "spawn":
        await launcher.spawn(program)
    else:
        command = await launcher.wrap(program)
        subprocess.Popen(command.argv, env=command.env, cwd=command.cwd)
    await asyncio.Event().wait()

asyncio.run(main(*sys.argv[1:]))
"""


def running(machine):
    """The names of the processes in the account's folders, whoever their parent is by now."""
    found = (process.info for process in psutil.process_iter(["cwd", "name"]))
    return [info["name"] for info in found if str(info["cwd"]).startswith(str(machine.account))]


async def scattered(machine):
    await until(lambda: running(machine).count("sleep") >= 3)


@every_kind
@pytest.mark.parametrize("end", ["stop", "close", "exit"])
async def test_nothing_is_left_when_a_program_ends(machine, settings, end):
    launcher = machine.enclose(**settings)
    process = await machine.start(SCATTER)
    await scattered(machine)
    if end == "exit":
        process.stdin.close()
    await {"stop": process.stop, "close": launcher.close, "exit": process.wait}[end]()
    assert running(machine) == []


@every_kind
@pytest.mark.parametrize("how", ["spawn", "wrap"])
async def test_nothing_is_left_when_the_bridge_is_killed(machine, settings, how):
    arguments = (machine.root, json.dumps(settings), how, SCATTER.replace("read", "wait"))
    bridge = await asyncio.create_subprocess_exec(
        sys.executable, "-c", BRIDGE, *arguments, cwd=ROOT
    )
    try:
        await scattered(machine)
    finally:
        bridge.send_signal(signal.SIGKILL)
        await bridge.wait()
    await until(lambda: not running(machine))


EARLY_DEATH = """
import asyncio, os, pathlib, sys, time
from tests.runner.sandbox.machine import Machine

async def main(root, delay):
    await Machine(pathlib.Path(root)).start("exec sleep 600")
    time.sleep(float(delay))
    os.kill(os.getpid(), 9)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.parametrize("delay", [0, 0.002, 0.004, 0.008])
async def test_nothing_runs_on_when_the_bridge_dies_while_a_sandbox_is_built(machine, delay):
    arguments = ("-c", EARLY_DEATH, machine.root, str(delay))
    bridge = await asyncio.create_subprocess_exec(sys.executable, *arguments, cwd=ROOT)
    assert await bridge.wait() == -signal.SIGKILL
    await until(lambda: not running(machine))


SLOW_DEATH = """
import asyncio, ctypes, os, pathlib, sys, threading, time, psutil
from imbridge.ports.process import Command
from imbridge.runner.process import ProcessTree
from imbridge.runner.scripts import script

def report(outer, inner, release):
    def wait_for_end(process):
        while process.is_running() and process.status() != "zombie":
            time.sleep(0.001)
    try:
        wait_for_end(outer)
        os.close(release)
        wait_for_end(inner)
    finally:
        os._exit(0)

async def main(bwrap, mark):
    held, release = os.pipe()
    options = ["--dev-bind", "/", "/", "--unshare-pid", "--die-with-parent"]
    command = Command(script("entry", "/bin/touch", mark), {}, pathlib.Path("/"))
    await ProcessTree.start_bubblewrap(
        [bwrap], [*options, "--block-fd", str(held)], command, None, [held]
    )
    [outer] = psutil.Process().children()
    while not (outer.children() and outer.status() == "sleeping"):
        time.sleep(0.001)
    threading.Thread(target=report, args=(outer, *outer.children(), release)).start()
    ctypes.CDLL(None).pthread_exit(None)

asyncio.run(main(*sys.argv[1:]))
"""


async def test_no_command_begins_while_a_dying_bridge_still_holds_its_pipes(tmp_path):
    """A killed process closes its files only when its last thread has ended."""
    need_bubblewrap()
    arguments = ("-c", SLOW_DEATH, shutil.which("bwrap"), tmp_path / "ran")
    bridge = await asyncio.create_subprocess_exec(sys.executable, *arguments, cwd=ROOT)
    assert await asyncio.wait_for(bridge.wait(), DEADLINE) == 0
    assert not (tmp_path / "ran").exists()


@every_kind
async def test_a_program_stopped_as_it_starts_leaves_nothing(machine, settings):
    machine.enclose(**settings)
    before = psutil.Process().num_fds()
    for delay in range(10):
        process = await machine.start("exec sleep 600")
        await asyncio.sleep(delay / 500)
        await process.stop()
        assert running(machine) == []
    await machine.close()
    await until(lambda: psutil.Process().num_fds() <= before)


@every_kind
async def test_a_program_has_its_pipes_its_status_and_ordinary_signals(machine, settings):
    script = "cat; grep SigIgn /proc/self/status; echo last words >&2; exit 7"
    process = await machine.enclose(**settings).spawn(Program(("sh", "-c", script)))
    process.stdin.write(b"hello\n")
    process.stdin.close()
    said, _, ignored = (await process.stdout.read()).split()
    assert (said, await process.wait(), process.stderr_tail) == (b"hello", 7, "last words\n")
    assert not int(ignored, 16) & 1 << signal.SIGPIPE - 1


@every_kind
async def test_a_program_that_cannot_run_is_named(machine, settings):
    launcher = machine.enclose(**settings)
    with pytest.raises(Problem, match="`no-such-tool` is not installed"):
        await launcher.spawn(Program(("no-such-tool",)))
    with pytest.raises(Problem, match="`echo` could not start"):
        await launcher.spawn(Program(("echo", "null\0byte")))

    write(machine.workspace / "tool", "#!/no/such/shell\n").chmod(0o755)
    process = await launcher.spawn(Program(("./tool",)))
    assert await process.wait() in (126, 127)
    assert "No such file" in process.stderr_tail
    assert "Traceback" not in process.stderr_tail


async def test_a_wrapper_stands_in_for_bubblewrap(machine):
    wrapper = ["bwrap", "--ro-bind", "/", "/", "--bind", "{workspace}", "{workspace}"]
    assert machine.enclose(sandbox_command=wrapper, level="trusted").sandboxed
    ran = await machine.run("touch ~/outside inside; cat ~/.config/imbridge/config.toml")
    assert (machine.workspace / "inside").exists()
    assert not (machine.account / "outside").exists()
    assert "made-up" in ran.output  # what is hidden is up to the wrapper


@pytest.fixture(params=["not installed", "No permissions to create new namespace", "wrapper"])
def lacking(request, machine, monkeypatch):
    """A machine without a sandbox: the project's settings, and the reason that people are told."""
    if request.param == "wrapper":
        return {"sandbox_command": ["no-such-wrapper"]}, "`no-such-wrapper`"
    monkeypatch.setenv("PATH", str(machine.root / "bin"))
    if request.param != "not installed":
        refusing = f"#!/bin/sh\necho {request.param} >&2; exit 1\n"
        write(machine.root / "bin/bwrap", refusing).chmod(0o755)
    return {}, request.param


@pytest.mark.parametrize(
    ("promise", "named"),
    [
        ({"sandbox": "required"}, "requires the sandbox"),
        ({"sandbox": "auto", "level": "trusted"}, "`trusted` needs the sandbox"),
        ({"sandbox": "auto", "allow_hosts": []}, "`allow_hosts` needs the sandbox"),
    ],
)
async def test_settings_that_need_the_sandbox_refuse_to_run_without_it(
    machine, lacking, promise, named
):
    settings, reason = lacking
    with pytest.raises(Problem, match=f"{named}.*{reason}"):
        machine.enclose(**settings, **promise)


async def test_auto_runs_without_a_sandbox_and_says_why(machine, lacking):
    settings, reason = lacking
    assert not machine.enclose(sandbox="auto", **settings).sandboxed
    assert reason in str(sandbox_problem(Project(path=machine.project, **settings)))
    assert (await machine.run("echo ran")).output == "ran\n"


async def test_a_wrapper_cannot_keep_the_promise_of_allow_hosts(machine):
    with pytest.raises(Problem, match="only with the built-in sandbox"):
        machine.enclose(sandbox_command=["env"], allow_hosts=["example.org"])


async def test_a_stop_while_the_sandbox_is_built_ends_it_at_once(machine):
    """Asyncio alone kills only bubblewrap's outer process, and then waits for the inner one."""
    launcher = machine.enclose()
    marker = f"{machine.root}-cancelled"
    for attempt in range(60):
        starting = asyncio.create_task(launcher.spawn(Program(("sh", "-c", "cat", marker))))
        await asyncio.sleep(0)
        time.sleep(attempt / 10_000)  # holds the loop, so that the cancel finds it still starting
        starting.cancel()
        assert (await asyncio.wait([starting], timeout=DEADLINE))[0]
    await launcher.close()
    commands = lambda: (p.info["cmdline"] or () for p in psutil.process_iter(["cmdline"]))  # noqa: E731
    await until(lambda: not any(marker in command for command in commands()))
