"""Programs that the owner runs beside a bridge, which goes on serving meanwhile."""

import asyncio
from asyncio.subprocess import PIPE

from tests.fakes.chat import DEADLINE


async def started(team, *command, input=b"", env=None):
    """With `input=None`, standard input stays open."""
    process = await asyncio.create_subprocess_exec(
        *map(str, command),
        cwd=team.project,
        env=team.owner.env | (env or {}),
        **dict.fromkeys(("stdin", "stdout", "stderr"), PIPE),
    )
    if input is not None:
        process.stdin.write(input)
        process.stdin.close()
    return process


async def ended(starting):
    """Its exit code, its output and its errors."""
    process = await starting
    try:
        output, errors = await asyncio.gather(process.stdout.read(), process.stderr.read())
        code = await asyncio.wait_for(process.wait(), DEADLINE)
    finally:
        if process.returncode is None:
            process.kill()
    assert b"Traceback" not in errors, errors.decode()
    return code, output.decode(), errors.decode()
