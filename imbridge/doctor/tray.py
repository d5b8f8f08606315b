"""Check what `imbridge tray` needs. It is optional, so nothing here is a failure."""

import asyncio
import os
import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec

from imbridge.common.extras import install_command
from imbridge.doctor.report import warning
from imbridge.ports.chat import Finding
from imbridge.ports.phrase import Problem

_PANELS = (
    "On GNOME: sudo apt install gnome-shell-extension-appindicator, and enable it. "
    "Elsewhere, add the status tray to the panel."
)


def on_a_desktop() -> bool:
    """A login over SSH has a session bus too, but no display."""
    return sys.platform == "linux" and any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def check_tray(*, has_console: bool) -> Iterator[Finding]:
    if not find_spec("dbus_fast"):
        yield Finding(True, f"not in use; `imbridge tray` needs {install_command('desktop')}")
        return
    try:
        has_panel = asyncio.run(_has_panel())
    except Problem as problem:
        yield warning(str(problem), "sudo apt install dbus-user-session, and log in again.")
    else:
        if has_panel:
            yield Finding(True, "the panel can show `imbridge tray`")
        else:
            yield warning("no panel shows status icons, so `imbridge tray` is not seen", _PANELS)
    if has_console and not shutil.which("xdg-open"):
        yield warning("the tray cannot open the console", "sudo apt install xdg-utils")


async def _has_panel() -> bool:
    from imbridge.tray.bus import connect, disconnect, panel_on

    bus = await connect()
    try:
        return await panel_on(bus) is not None
    finally:
        await disconnect(bus)
