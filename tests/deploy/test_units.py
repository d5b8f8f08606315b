import os
import plistlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from imbridge.cli.main import Exit
from imbridge.service.launchd import plist_text
from imbridge.service.manager import Job
from imbridge.service.systemd import unit_text
from tests.owner import unprivileged
from tests.tools import ROOT, missing, need_bubblewrap

SYSTEM_UNIT = (ROOT / "deploy/imbridge.service").read_text()
AWKWARD = Job((sys.executable, "--config", '/my 100% "$HOME"\\\nUser=root'), {"PATH": "/a b:/%h"})
UNITS = {
    "system": SYSTEM_UNIT.replace("/opt/imbridge/bin/imbridge", sys.executable),
    "user": unit_text(AWKWARD),
}


def settings(unit):
    lines = (line for line in unit.splitlines() if "=" in line and not line.startswith("#"))
    return dict(line.split("=", 1) for line in lines)


def analyze(tmp_path, unit, *arguments, level="info"):
    if not shutil.which("systemd-analyze"):
        missing("install systemd to check the units")
    (tmp_path / "imbridge.service").write_text(unit)
    return subprocess.run(
        ["systemd-analyze", *arguments, tmp_path / "imbridge.service"],
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "SYSTEMD_LOG_LEVEL": level},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("kind", UNITS)
def test_systemd_accepts_every_line(tmp_path, kind):
    done = analyze(tmp_path, UNITS[kind], "verify")
    assert done.returncode == 0, done.stderr
    assert "imbridge.service" not in done.stderr  # an unknown key is only a warning


def test_systemd_reads_awkward_paths_as_they_were_meant(tmp_path):
    dump = analyze(tmp_path, UNITS["user"], "verify", level="debug").stdout
    assert "Environment: PATH=/a b:/%h" in dump
    assert "my 100% " in dump
    assert "User: root" not in dump


@pytest.mark.parametrize("kind", UNITS)
def test_the_hardening_leaves_what_bubblewrap_and_node_need(kind):
    unit = settings(UNITS[kind])
    assert not unit.keys() & {
        "MemoryDenyWriteExecute",
        "ProcSubset",
        "ProtectHostname",
        "ProtectKernelLogs",
        "ProtectKernelTunables",
        "RestrictNamespaces",
        "RestrictSUIDSGID",
    }
    assert "AF_NETLINK" in unit["RestrictAddressFamilies"]


def test_the_system_unit_has_all_that_the_user_unit_has():
    user = settings(UNITS["user"])
    assert user["RestartPreventExitStatus"] == str(Exit.MISCONFIGURED.value)
    for own in ("ExecStart", "Environment", "WantedBy"):
        del user[own]
    assert user.items() <= settings(SYSTEM_UNIT).items()


def test_the_example_plist_is_what_the_command_writes():
    example = plistlib.loads((ROOT / "deploy/imbridge.plist").read_bytes())
    job = Job(tuple(example["ProgramArguments"]), example["EnvironmentVariables"])
    assert plistlib.loads(plist_text(job, Path(example["StandardErrorPath"])).encode()) == example


CONFINE = """
import ctypes, errno, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
ALLOW, FAIL = 0x7FFF0000, 0x50000 | errno.EPERM
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
for name in sys.argv[1].split():
    seccomp.seccomp_rule_add(rules, FAIL, seccomp.seccomp_syscall_resolve_name(name.encode()), 0)
assert seccomp.seccomp_load(rules) == 0  # which also sets no_new_privs
os.execvp(sys.argv[2], sys.argv[2:])
"""


def test_bubblewrap_runs_with_no_privileges_under_the_system_call_filter():
    need_bubblewrap()
    if not shutil.which("systemd-analyze"):
        missing("install systemd to check the units")

    def sandbox_starts(groups):
        listing = subprocess.check_output(["systemd-analyze", "syscall-filter", *groups], text=True)
        calls = " ".join(re.findall(r"^\s+(\w+)$", listing, re.MULTILINE))
        sandbox = ["bwrap", "--ro-bind", "/", "/", "--unshare-all", "--proc", "/proc", "true"]
        command = [*unprivileged(), sys.executable, "-c", CONFINE, calls, *sandbox]
        return subprocess.run(command, cwd="/").returncode == 0

    groups = settings(SYSTEM_UNIT)["SystemCallFilter"].removeprefix("~").split()
    assert sandbox_starts(groups)
    assert not sandbox_starts([*groups, "@mount"])
