"""Tell systemd that the bridge is ready, and that it is still alive."""

import asyncio
import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams:
            datagrams.setblocking(False)
            abstract = address.startswith("@")
            datagrams.sendto(state.encode(), f"\0{address[1:]}" if abstract else address)


async def feed_watchdog() -> None:
    """From the event loop, so that one which hangs gets the bridge restarted."""
    while microseconds := int(os.environ.get("WATCHDOG_USEC", "0")):
        notify("WATCHDOG=1")
        await asyncio.sleep(microseconds / 3e6)
