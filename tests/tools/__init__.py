"""The outside programs that `make test` installs, and what happens where one is missing."""

import functools
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
AGENTS = os.environ.get("IMBRIDGE_TEST_AGENTS", "agents")  # `make newest-agents` has its own


def missing(advice):
    """Skip, except in CI, where nothing may be skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)


def need_programs(*names):
    for name in names:
        if not shutil.which(name):
            missing(f"install {name}")


def agent_cli(name):
    """The pinned copy of an agent's CLI; never one that is on the machine."""
    path = TOOLS / AGENTS / "node_modules/.bin" / name
    if not path.exists():
        missing(f"{name} is not installed: install Node.js 20 and npm, then run `make test`")
    return path


def package_manager(name):
    """The pinned copy of uv, Poetry, pnpm, mise or husky."""
    for folder in ("bin", "node_modules/.bin"):
        if (path := TOOLS / "managers" / folder / name).exists():
            return path
    return missing(f"{name} is not installed: install Node.js 20 and npm, then run `make test`")


def registry_access():
    """What this machine needs to reach the package registries."""
    wanted = r"(?i).*_(proxy|cert|cert_file|certs|ca_bundle|index_url)|npm_config_registry"
    return {name: value for name, value in os.environ.items() if re.fullmatch(wanted, name)}


@functools.cache
def _bubblewrap_works():
    probe = ["bwrap", "--ro-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(probe, check=False).returncode == 0


def need_bubblewrap():
    if not _bubblewrap_works():
        missing("needs the sandbox: install bubblewrap and allow unprivileged user namespaces")


def has_overlays():
    """Bubblewrap has had them since 0.11."""
    return "--overlay " in subprocess.check_output(["bwrap", "--help"], text=True)


def clean_environment(home):
    """A throwaway HOME and an explicit PATH that has the system's tools and node, but no agent."""
    tools = home.parent / f"{home.name}-bin"
    tools.mkdir(parents=True, exist_ok=True)
    home.mkdir(parents=True, exist_ok=True)
    if (node := shutil.which("node")) and not (tools / "node").exists():
        (tools / "node").symlink_to(Path(node).resolve())
    return {"HOME": str(home), "PATH": f"{tools}:/usr/bin:/bin", "LANG": "C.UTF-8"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]
