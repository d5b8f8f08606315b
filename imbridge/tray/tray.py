"""Keep the icon in step with the bridge, and carry out its clicks."""

import asyncio
import hashlib
import os
import subprocess
from collections.abc import Callable
from contextlib import suppress

from dbus_fast import NameFlag, RequestNameReply
from dbus_fast.aio import MessageBus

from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.control.client import NotRunning, order
from imbridge.ports.phrase import Problem
from imbridge.tray import bus as session
from imbridge.tray.item import ITEM_PATH, MENU_PATH, Item
from imbridge.tray.menu import Menu
from imbridge.tray.view import Action, View, unreachable, view_of
from imbridge.util.background import Background

_POLL_SECONDS = 1
_BROWSER_SECONDS = 3  # one that fails does so at once; one that works may stay
_NOT_RUNNING = unreachable("The bridge is not running")
_NO_PANEL = "No panel shows icons yet, so this waits for one. `imbridge doctor` says what it needs."


async def run_tray(home: Home, warn: Callable[[str], None]) -> None:
    """Until it is closed from its menu, or the desktop's session ends."""
    bus = await session.connect()
    try:
        bridge = hashlib.sha256(os.fsencode(home.state)).hexdigest()[:16]
        reply = await bus.request_name(f"imbridge.Tray.bridge_{bridge}", NameFlag.DO_NOT_QUEUE)
        if reply != RequestNameReply.PRIMARY_OWNER:
            raise failure("This bridge has its icon already.")
        await Tray(home, bus, warn).run()
    finally:
        await session.disconnect(bus)


class Tray:
    """Asks anew each second, so the bridge and the panel may each come and go."""

    def __init__(self, home: Home, bus: MessageBus, warn: Callable[[str], None]) -> None:
        self._home = home
        self._bus = bus
        self._warn = warn
        self._item, self._menu = Item(_NOT_RUNNING), Menu(self._clicked)
        self._clicks = Background()
        self._changed = asyncio.Event()
        self._closed = False
        self._notice = ""
        self._panel: str | None = ""  # the one that has the icon; None once it is known to be none

    async def run(self) -> None:
        self._bus.export(ITEM_PATH, self._item)
        self._bus.export(MENU_PATH, self._menu)
        try:
            while self._bus.connected and not self._closed:
                self._changed.clear()
                view = await asyncio.to_thread(self._look)
                self._item.show(view)
                self._menu.show(view.entries)
                await self._join_panel()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _POLL_SECONDS)
        finally:
            await self._clicks.close()

    def _look(self) -> View:
        try:
            return view_of(order(self._home, "activity"), self._notice)
        except NotRunning:
            return _NOT_RUNNING
        except (Problem, OSError, ValueError) as error:
            return unreachable(f"The bridge gave no status. {error}")

    async def _join_panel(self) -> None:
        if (panel := await session.panel_on(self._bus)) == self._panel:
            return
        if panel is None and self._bus.connected:
            self._warn(_NO_PANEL)
        if panel is None or await session.register(self._bus):
            self._panel = panel

    def _clicked(self, action: Action) -> None:
        self._clicks.start(self._act(action))

    async def _act(self, action: Action) -> None:
        self._notice = ""
        for target in action.targets or ("",):
            try:
                await self._act_on(action, target)
            except (Problem, OSError, ValueError) as error:
                self._notice = str(error)
                self._warn(self._notice)
        self._changed.set()

    async def _act_on(self, action: Action, target: str) -> None:
        match action.verb:
            case "quit":
                self._closed = True
            case "open":
                await asyncio.to_thread(_open, target)
            case "stop":
                await asyncio.to_thread(order, self._home, "stop", task=target)
            case "pause" | "resume" as verb:
                await asyncio.to_thread(order, self._home, verb)


def _open(url: str) -> None:
    try:
        opener = subprocess.Popen(
            ["xdg-open", url], stdin=subprocess.DEVNULL, start_new_session=True
        )
    except FileNotFoundError:
        raise failure(f"xdg-open is not installed. The console is at {url}") from None
    with suppress(subprocess.TimeoutExpired):
        if opener.wait(_BROWSER_SECONDS):
            raise failure(f"No browser opened. The console is at {url}")
