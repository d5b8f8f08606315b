"""What the service managers have in common."""

import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from imbridge.common.paths import Home
from imbridge.plugins.manifests import all_manifests
from imbridge.ports.phrase import Problem, phrase

# Where things are and how to reach the network. Keys and tokens are never copied into a service.
_CARRIED_OVER = (
    "PATH",
    "LANG",
    "IMBRIDGE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
)
_DRAIN_SECONDS = 900


@dataclass(frozen=True, slots=True)
class Job:
    """The command and the variables that a service runs with."""

    argv: tuple[str, ...]
    env: Mapping[str, str]
    stop_seconds: int | None = None  # how long it may take to end, if that is long

    @classmethod
    def for_bridge(cls, home: Home) -> "Job":
        """Or for the runner, on a machine that has joined a bridge."""
        declared = (name for manifest in all_manifests() for name in manifest.service_variables)
        carried = {*_CARRIED_OVER, *map(str.upper, declared)}
        env = {name: value for name, value in os.environ.items() if name.upper() in carried}
        if env.get("IMBRIDGE_HOME"):
            env["IMBRIDGE_HOME"] = str(home.state)  # it may have been relative
        # -P keeps the working directory off the import path.
        python = (sys.executable, "-P", "-m", "imbridge")
        if home.membership.exists():
            start = (*python, "runner", "start", "--config", str(home.config_file))
            return cls(start, env, _DRAIN_SECONDS)
        return cls((*python, "connect", "--config", str(home.config_file)), env)


class Manager(Protocol):
    """A service manager, such as systemd."""

    @property
    def file(self) -> Path:
        """The service's definition."""

    def install(self, job: Job) -> str:
        """Define and start the service, replacing an earlier one. Returns advice for the owner."""

    def uninstall(self) -> None: ...

    def logs_command(self, lines: int, follow: bool) -> list[str]: ...


def run(*argv: str, advice: str = "") -> None:
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode:
        said = "\n".join(filter(None, [done.stderr.strip(), advice]))
        raise Problem(phrase("`{command}` failed: {reason}", command=" ".join(argv), reason=said))


def succeeds(*argv: str) -> bool:
    return subprocess.run(argv, capture_output=True, check=False).returncode == 0
