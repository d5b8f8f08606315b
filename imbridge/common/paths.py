"""Where the bridge keeps its files."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

_LONGEST_SOCKET_PATH = 100


@dataclass(frozen=True, slots=True)
class Home:
    """The places of one bridge's configuration and state."""

    config_file: Path
    state: Path

    @classmethod
    def locate(cls, config_file: Path | None = None) -> "Home":
        if chosen := os.environ.get("IMBRIDGE_HOME"):
            config = state = Path(chosen).expanduser()
        else:
            config = platformdirs.user_config_path("imbridge")
            state = platformdirs.user_state_path("imbridge")
        return cls((config_file or config / "config.toml").expanduser().absolute(), state.resolve())

    @property
    def env_file(self) -> Path:
        return self.config_file.with_name(".env")

    @property
    def database(self) -> Path:
        return self.state / "state.db"

    @property
    def audit_log(self) -> Path:
        return self.state / "audit.jsonl"

    @property
    def control_socket(self) -> Path:
        return self.state / "control.sock"

    @property
    def membership(self) -> Path:
        """A runner's key. A machine that has this file is a runner."""
        return self.state / "runner.json"

    @property
    def tasks(self) -> Path:
        return self.state / "tasks"

    @property
    def outbox(self) -> Path:
        return self.state / "outbox"

    def session_lock(self, task_id: str) -> Path:
        """Held by whoever has the task's agent running: the bridge, or `imbridge attach`."""
        return self.tasks / task_id / "session.lock"

    @property
    def own_files(self) -> tuple[Path, ...]:
        """Denied to every agent, apart from its own task's folder. Some may not exist."""
        usual = (
            platformdirs.user_config_path("imbridge"),
            platformdirs.user_state_path("imbridge"),
        )
        return tuple(p.resolve() for p in (self.state, self.config_file, self.env_file, *usual))

    def create(self) -> None:
        self.state.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """An address to bind or connect to now, for a unix socket in a folder of any depth."""
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def private_socket(path: Path) -> socket.socket:
    """A unix socket that is bound to `path`, and that only this account can connect to."""
    with socket.socket(socket.AF_UNIX) as bound, socket_address(path) as address:
        bound.bind(address)
        path.chmod(0o600)
        return bound.dup()
