"""A systemd user service."""

from importlib.resources import files
from pathlib import Path

import platformdirs

from imbridge.config.saving import write_private
from imbridge.service.manager import Job, run

_UNIT = "imbridge.service"
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"})
_NO_MANAGER = (
    "A user service needs a real login, not `su` or `sudo`, and on WSL `systemd=true` in "
    "/etc/wsl.conf. For a dedicated account, use the system unit in docs/deploy.md."
)


def _quoted(word: str) -> str:
    return f'"{word.translate(_ESCAPES)}"'


def unit_text(job: Job) -> str:
    program, *arguments = map(_quoted, job.argv)
    lines = [f"Environment={_quoted(f'{name}={value}')}" for name, value in job.env.items()]
    lines += [f"TimeoutStopSec={job.stop_seconds}"] * bool(job.stop_seconds)
    return (
        (files("imbridge.service") / _UNIT)
        .read_text("utf-8")
        .format(
            command=" ".join([program, *(word.replace("$", "$$") for word in arguments)]),
            environment="\n".join(lines),
        )
    )


class Systemd:
    """Manages the bridge's service through systemd."""

    @property
    def file(self) -> Path:
        return platformdirs.user_config_path("systemd") / "user" / _UNIT

    def install(self, job: Job) -> str:
        run("systemctl", "--user", "show-environment", advice=_NO_MANAGER)
        write_private(self.file, unit_text(job))
        run("systemctl", "--user", "daemon-reload")
        run("systemctl", "--user", "enable", _UNIT)
        run("systemctl", "--user", "restart", _UNIT, advice="`imbridge service logs` says why.")
        return "To keep it running while you are logged out: loginctl enable-linger"

    def uninstall(self) -> None:
        run("systemctl", "--user", "disable", "--now", _UNIT, advice=_NO_MANAGER)
        self.file.unlink()
        run("systemctl", "--user", "daemon-reload")

    def logs_command(self, lines: int, follow: bool) -> list[str]:
        command = ["journalctl", f"--user-unit={_UNIT}", "--output=cat", f"--lines={lines}"]
        return [*command, "--follow" if follow else "--no-pager"]
