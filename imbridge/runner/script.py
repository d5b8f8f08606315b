"""Run one of the project's own command lines, such as `setup`."""

from dataclasses import dataclass

from imbridge.ports.process import Launcher, Program

_KEPT_BYTES = 2500


@dataclass(frozen=True, slots=True)
class Ran:
    """The exit status and output of a command line."""

    status: int
    output: str  # its end


async def run_script(launcher: Launcher, script: str) -> Ran:
    argv = ("bash", "--noprofile", "--norc", "-c", f"exec 2>&1 </dev/null; {script}")
    # With no terminal and no `CI`, pnpm and others give up where they would ask.
    process = await launcher.spawn(Program(argv, env={"CI": "true", "NO_COLOR": "1"}))
    try:
        tail = b""
        while chunk := await process.stdout.read(2**16):
            tail = (tail + chunk)[-_KEPT_BYTES:]
        status = await process.wait()
        return Ran(status, (tail.decode(errors="replace") + process.stderr_tail).strip())
    finally:
        await process.stop()
