"""A disk that a test can fill, which is never the machine's own."""

import errno
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from imbridge.common.paths import Home


class SmallDisk:
    """The bridge's folder on a small file system, which only processes under `prefix` see."""

    def __init__(self, team, holder, megabytes):
        self.folder = Path(f"/proc/{holder.pid}/root{team.owner.home.state}")
        self._bytes = megabytes * 2**20
        shutil.copytree(team.owner.home.state, self.folder, dirs_exist_ok=True)
        team.prefix = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        team.owner.home = Home(self.folder / "config.toml", self.folder)

    @property
    def reserve(self):
        return (self.folder / "reserve").stat().st_size

    def fill(self):
        with (self.folder / "filler").open("ab", buffering=0) as filler:
            with suppress(OSError):  # it may be full already
                filler.write(bytes(self._bytes))
            with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):  # noqa: PT012
                for _ in range(10):  # the bridge may free a little meanwhile
                    filler.write(bytes(self._bytes))

    def fill_the_reserve_too(self):
        """As a runaway command does in the end."""
        self.fill()
        while self.reserve:
            os.truncate(self.folder / "reserve", 0)
            self.fill()

    def free(self):
        (self.folder / "filler").unlink()


@contextmanager
def small_disk(team, megabytes):
    team.owner.home.create()
    script = f'mount -t tmpfs -o size={megabytes}m,mode=700 small "$0" && echo mounted && read -r _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, team.owner.home.state]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(team, holder, megabytes)
