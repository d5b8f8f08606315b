"""Start and end the helper's programs, and wait for what gives no event."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_TAIL_BYTES = 1500


class Child:
    """A program whose output goes to a file, so that it never waits for a reader."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        log: Path,
        *,
        cwd: str = "/",
        pass_fds: Sequence[int] = (),
        apart: bool = True,  # in a process group of its own, which `close` ends as a whole
    ) -> None:
        self.log = log
        self._kill = os.killpg if apart else os.kill
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                argv,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=pass_fds,
                process_group=0 if apart else None,
            )

    @property
    def has_ended(self) -> bool:
        return self.process.poll() is not None

    @property
    def output(self) -> str:
        """Its end."""
        with self.log.open("rb") as file:
            file.seek(max(0, self.log.stat().st_size - _TAIL_BYTES))
            return file.read().decode(errors="replace").strip()

    def close(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                self._kill(self.process.pid, number)
                self.process.wait(1)


def poll(find: Callable[[], T], seconds: float, interval: float = 0.1) -> T:
    """The first result that is true, or else the last."""
    deadline = time.monotonic() + seconds
    while not (found := find()) and time.monotonic() < deadline:
        time.sleep(interval)
    return found
