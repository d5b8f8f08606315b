"""A launchd agent, for macOS."""

import os
import plistlib
import time
from pathlib import Path

from imbridge.config.saving import write_private
from imbridge.service.manager import Job, run, succeeds

_LABEL = "imbridge"
_EXIT_SECONDS = 30


def plist_text(job: Job, log: Path) -> str:
    return plistlib.dumps(
        {
            "Label": _LABEL,
            "ProgramArguments": list(job.argv),
            "EnvironmentVariables": dict(job.env),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 60,  # launchd restarts on every failure, bad credentials too
            "ExitTimeOut": job.stop_seconds or _EXIT_SECONDS,
            "StandardOutPath": str(log),
            "StandardErrorPath": str(log),
        }
    ).decode()


class Launchd:
    """Manages the bridge's service through launchd."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._domain = f"gui/{os.getuid()}"

    @property
    def file(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{_LABEL}.plist"

    def install(self, job: Job) -> str:
        self._stop()
        write_private(self.file, plist_text(job, self._log))
        run("launchctl", "bootstrap", self._domain, str(self.file))
        return "It runs while you are logged in and the Mac is awake."

    def uninstall(self) -> None:
        self._stop()
        self.file.unlink()

    def logs_command(self, lines: int, follow: bool) -> list[str]:
        return ["tail", "-n", str(lines), *(["-F"] if follow else []), str(self._log)]

    def _stop(self) -> None:
        target = f"{self._domain}/{_LABEL}"
        if succeeds("launchctl", "print", target):
            run("launchctl", "bootout", target)
        # `bootout` can return before the job has gone, and `bootstrap` fails until then.
        deadline = time.monotonic() + _EXIT_SECONDS
        while succeeds("launchctl", "print", target) and time.monotonic() < deadline:
            time.sleep(0.2)
