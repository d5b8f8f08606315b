import os
import plistlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from imbridge.cli.main import Exit
from imbridge.service.launchd import plist_text
from imbridge.service.manager import Job
from imbridge.service.systemd import unit_text
from tests.tools import ROOT, missing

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
    assert unit["SystemCallFilter"].startswith("~")
    assert not {"@mount", "@privileged"} & set(unit["SystemCallFilter"][1:].split())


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
