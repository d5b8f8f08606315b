"""Low limits, and runaways that stop by themselves well within what the machine has."""

import asyncio
import os

import psutil
import pytest

from imbridge.config.model import Limits
from imbridge.runner.contained import cgroups
from imbridge.runner.contained.limits import for_watchdog
from imbridge.runner.scripts import PYTHON, watchdog
from tests.runner.sandbox.machine import until, write

LIMITS = Limits(task_memory_megabytes=100, task_processes=30, task_disk_megabytes=20)
HOLD = "import time; held = b'x' * 70 * 2**20; time.sleep(60)"
FILL = "head -c 30000000 /dev/zero"
RUNAWAYS = {
    "one large process": (f'{PYTHON} -c "{HOLD.replace("70", "150")}"', "100 MB of memory"),
    "two smaller ones": (f'{PYTHON} -c "{HOLD}" & {PYTHON} -c "{HOLD}"', "100 MB of memory"),
    "shared memory": ("head -c 120000000 /dev/zero > /dev/shm/x; sleep 60", "100 MB of memory"),
    "processes": ("for n in $(seq 60); do sleep 60 & done; wait", "30 processes"),
    "the copy": (f"{FILL} > big.log; sleep 60", "20 MB to disk"),
    "tmp": (f"mkdir /tmp/d; {FILL} > /tmp/d/big; chmod 0 /tmp/d; sleep 60", "20 MB to disk"),
    "a cache": (f"{FILL} > ~/.cache/big; sleep 60", "20 MB to disk"),
    "a deleted file": (f"exec 3> big.log; rm big.log; {FILL} >&3; sleep 60", "20 MB to disk"),
}


@pytest.mark.parametrize("runaway", RUNAWAYS)
async def test_a_command_past_a_limit_is_ended_and_the_task_goes_on(shop, runaway):
    script, message = RUNAWAYS[runaway]
    task = await shop.task(limits=LIMITS)
    output, _ = await task.fails(script)
    assert "imbridge: ended, because" in output
    assert message in output
    assert message in (await until(lambda: task.told))[0]
    assert await task.sh("rm -f big.log; sleep 0.5; echo going on") == "going on"


async def test_other_commands_and_other_tasks_are_spared(shop):
    task, other = await shop.task(limits=LIMITS), await shop.task("t2", limits=LIMITS)
    for each in (task, other):
        await each.sh("tail -f /dev/null > /dev/null 2>&1 &")
    await task.sh(f'setsid {PYTHON} -c "{HOLD.replace("70", "150")}" > /dev/null 2>&1 &')
    await until(lambda: task.told)
    left = await asyncio.gather(*(each.sh("cat /proc/*/comm || :") for each in (task, other)))
    assert all("tail" in names for names in left)
    assert not other.told


async def test_the_owners_own_files_do_not_count(shop):
    shop.sh(f"{FILL} > big.bin; git add big.bin; git commit -qm big")
    task = await shop.task(limits=LIMITS)
    await task.sh("head -c 10000000 /dev/zero > small.log; sleep 1")
    assert not task.told


def fake_group(root, members):
    write(root / "service/cgroup.controllers", "cpu memory pids\n")
    write(root / "service/cgroup.procs", "".join(f"{pid}\n" for pid in members))
    return write(root / "service/cgroup.subtree_control", "").parent


def test_a_cgroup_is_used_only_if_it_is_the_bridges_alone(tmp_path):
    group = fake_group(tmp_path, [os.getpid(), 1])
    assert cgroups.take_over(tmp_path, "0::/service\n") is None
    fake_group(tmp_path, [os.getpid()])
    assert cgroups.take_over(tmp_path, "4:memory:/service\n0::/service\n") is None
    assert not (group / "bridge").exists()
    assert cgroups.take_over(tmp_path, "0::/service\n") == group
    assert (group / "bridge/cgroup.procs").read_text() == str(os.getpid())
    assert (group / "cgroup.subtree_control").read_text() == "+memory +pids"


async def test_the_sandbox_joins_its_cgroup_and_says_what_the_kernel_ended(shop, monkeypatch):
    parent = shop.account / "cgroup"
    parent.mkdir()
    monkeypatch.setattr(cgroups, "delegated", lambda: parent)
    task = await shop.task(limits=LIMITS, sandbox_read=[parent])
    await task.sh("true")
    group = max(parent.iterdir(), key=lambda folder: folder.stat().st_mtime_ns)
    assert int((group / "memory.max").read_text()) == 125 * 2**20
    ceiling = watchdog.process_ceiling(for_watchdog(LIMITS, (), None, None))
    assert int((group / "pids.max").read_text()) == ceiling
    assert "--as-pid-1" in psutil.Process(int((group / "cgroup.procs").read_text())).cmdline()
    write(group / "memory.events", "oom 1\noom_kill 1\n")
    await task.sh("true")
    assert "100 MB of memory" in (await until(lambda: task.told))[0]
