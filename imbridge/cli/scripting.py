"""What `imbridge run` and `imbridge ask` share."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, TypeVar

import click

from imbridge.api import Unreachable, connect
from imbridge.cli.main import Exit

T = TypeVar("T")

EXIT_CODES = (
    "Exit codes: 0 done or approved, 1 failed, 2 wrong usage, 69 no bridge is running, "
    "75 the card expired, 77 denied, 130 interrupted."
)
_EXITS = {"denied": Exit.DENIED, "expired": Exit.EXPIRED, "unreachable": Exit.UNREACHABLE}


def script_options(command: Callable[..., None]) -> Callable[..., None]:
    """Hands the command `client: Client`."""

    @click.option("--room", required=True, help="As in the configuration: slack:C01ABC.")
    @click.option("--name", default="owner", help="Stands on cards and in the audit log.")
    @wraps(command)
    def with_client(room: str, name: str, **others: Any) -> None:
        try:
            command(connect(room=room, name=name), **others)
        except Unreachable as problem:
            click.echo(f"imbridge: {problem}", err=True)
            sys.exit(Exit.UNREACHABLE)

    return with_client


def exit_for(ending: str) -> Exit:
    return _EXITS.get(ending, Exit.FAILED)


def interruptible(work: Callable[[], Awaitable[T]]) -> T:
    """A CI job is ended with SIGTERM, which here cancels the work as Ctrl-C does."""

    async def run() -> T:
        task = asyncio.ensure_future(work())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await task

    try:
        return asyncio.run(run())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
