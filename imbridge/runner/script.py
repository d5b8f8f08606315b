"""Run one of the project's own command lines, such as `setup`."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from imbridge.ports.process import Launcher, Program

_KEPT_BYTES = 2500


@dataclass(frozen=True, slots=True)
class Ran:
    """The exit status and output of a command line."""

    status: int
    output: str  # its end
    timed_out: bool = False


async def run_script(launcher: Launcher, script: str, seconds: float | None = None) -> Ran:
    argv = ("bash", "--noprofile", "--norc", "-c", f"exec 2>&1 </dev/null; {script}")
    # With no terminal and no `CI`, pnpm and others give up where they would ask.
    process = await launcher.spawn(Program(argv, env={"CI": "true", "NO_COLOR": "1"}))
    tail, timed_out = b"", True
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while chunk := await process.stdout.read(2**16):
                    tail = (tail + chunk)[-_KEPT_BYTES:]
                await process.wait()
                timed_out = False
    finally:
        await process.stop()
    if len(tail) == _KEPT_BYTES:  # a secret that is cut short would no longer be masked
        tail = b"".join(tail.split(maxsplit=1)[1:])
    output = tail.decode(errors="replace") + process.stderr_tail
    return Ran(await process.wait(), output.strip(), timed_out)
