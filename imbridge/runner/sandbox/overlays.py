"""Writable views of the owner's folders, whose changes stay with one task.

An overlay may be mounted only once, and a task runs many sandboxes. So its overlays live in one
mount namespace, inside which each sandbox is built. Only open files keep that namespace alive.
"""

import asyncio
import logging
import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from imbridge.common.own_programs import remembered_program
from imbridge.runner.process import start_process

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Overlay:
    """One of the owner's folders, with a writable layer over it."""

    original: Path  # only read
    storage: Path  # takes the changes
    target: Path


class Overlays:
    """The overlay mounts of one task."""

    def __init__(self, nsenter: str, pid: int) -> None:
        with ExitStack() as opened:

            def hold(name: str) -> str:
                opened.callback(os.close, handle := os.open(f"/proc/{pid}/{name}", os.O_RDONLY))
                return f"/proc/{os.getpid()}/fd/{handle}"

            self.root = hold("root")
            self.enter: tuple[str, ...] = (nsenter, f"--mount={hold('ns/mnt')}")
            if not Path(f"/proc/{pid}/ns/user").samefile("/proc/self/ns/user"):
                self.enter += (f"--user={hold('ns/user')}", "--preserve-credentials")
            self._opened = opened.pop_all()

    @classmethod
    async def mount(cls, bwrap: str, overlays: Sequence[Overlay]) -> "Overlays | None":
        """None where bubblewrap, the kernel or the file system has no overlays."""
        if not (nsenter := remembered_program("nsenter")):
            return None
        options: list[str | Path] = ["--die-with-parent", "--dev-bind", "/", "/"]
        for overlay in overlays:
            upper, work = overlay.storage / "changes", overlay.storage / "work"
            for folder in (upper, work, overlay.target):
                folder.mkdir(parents=True, exist_ok=True)
            shutil.copymode(overlay.original, upper)
            options += ("--overlay-src", overlay.original, "--overlay", upper, work, overlay.target)
        pipe = asyncio.subprocess.PIPE
        starting = asyncio.create_subprocess_exec(
            *(bwrap, *options, "/bin/sh", "-c", "echo $$; read _"),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env={},
            start_new_session=True,
        )
        process = await start_process(starting)
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        try:
            if pid := await process.stdout.readline():
                return cls(nsenter, int(pid))
            log.debug("No overlays: %s", (await process.stderr.read()).decode(errors="replace"))
            return None
        finally:
            process.stdin.close()
            await process.wait()

    def close(self) -> None:
        self._opened.close()
