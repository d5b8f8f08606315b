"""The desktop's session bus, and the panel on it."""

import asyncio
import os
from contextlib import suppress

from dbus_fast import AuthError, InvalidAddressError, Message, MessageType
from dbus_fast.aio import MessageBus

from imbridge.common.errors import failure

WATCHER = "org.kde.StatusNotifierWatcher"

_DAEMON = ("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")
_SECONDS = 10


async def connect() -> MessageBus:
    if not (address := os.environ.get("DBUS_SESSION_BUS_ADDRESS")):
        raise failure("There is no desktop session here: DBUS_SESSION_BUS_ADDRESS is not set.")
    try:
        return await asyncio.wait_for(MessageBus(address).connect(), _SECONDS)
    except (OSError, EOFError, AuthError, InvalidAddressError) as error:
        cause = str(error) or "it does not answer"
        raise failure(f"The desktop's session bus cannot be reached: {cause}") from None


async def disconnect(bus: MessageBus) -> None:
    bus.disconnect()
    with suppress(OSError, EOFError):  # the session has ended first
        await bus.wait_for_disconnect()  # type: ignore[no-untyped-call]


async def panel_on(bus: MessageBus) -> str | None:
    """The connection that collects icons. A panel that has restarted has a new one."""
    reply = await _call(bus, Message(*_DAEMON, "GetNameOwner", signature="s", body=[WATCHER]))
    return str(reply.body[0]) if reply else None


async def register(bus: MessageBus) -> bool:
    watcher = (WATCHER, "/StatusNotifierWatcher", WATCHER, "RegisterStatusNotifierItem")
    return bool(await _call(bus, Message(*watcher, signature="s", body=[bus.unique_name])))


async def _call(bus: MessageBus, message: Message) -> Message | None:
    try:
        reply = await asyncio.wait_for(bus.call(message), _SECONDS)
    except (OSError, EOFError):
        return None
    return reply if reply and reply.message_type == MessageType.METHOD_RETURN else None
