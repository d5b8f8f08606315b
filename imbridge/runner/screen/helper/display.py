"""A task's private display: an Xvfb with no window manager, and the programs started on it."""

import itertools
import os
import re
import secrets
import struct
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import mss
import mss.tools

from . import Failed, Json, Picture
from .browser import Browser
from .elements import Element, Elements, named
from .inputs import Inputs
from .pages import Tab
from .processes import Child, poll

WIDTH, HEIGHT = 1280, 800  # small enough that no model scales its picture
_START_SECONDS = 20
_WINDOW_SECONDS = 10
_FIND_SECONDS = 3  # a page's elements reach the bus a moment after its pixels reach the display
_STILL_SECONDS, _MOVING_SECONDS = 0.3, 2
_MOST_LISTED = 80
_ANY_ADDRESS = 0xFFFF


class Display:
    """Starts at once. `cleanup` ends it, with its programs."""

    def __init__(self, programs: Mapping[str, str], folder: Path, cleanup: ExitStack) -> None:
        self._programs, self._folder, self._cleanup = programs, folder, cleanup
        self._logs = (folder / f"output-{number}.log" for number in itertools.count(1))
        self._browser: Browser | None = None
        self._tab: Tab | None = None
        os.environ.pop("WAYLAND_DISPLAY", None)
        os.environ.update(_variables(folder))
        self.server = self._start_server()
        self._camera = cleanup.enter_context(mss.MSS())
        self._inputs = Inputs(programs, os.environ)
        self._elements: Elements | Exception
        try:
            self._elements = self._start_bus()
        except Exception as error:  # all else works without it
            self._elements = error

    def look(self) -> Picture:
        """Once the picture stands still, or has moved for some time."""
        deadline, before = time.monotonic() + _MOVING_SECONDS, None
        while (now := self._camera.grab((0, 0, WIDTH, HEIGHT))).raw != before:
            if time.monotonic() > deadline:
                break
            before = now.raw
            time.sleep(_STILL_SECONDS)
        return Picture(mss.tools.to_png(now.rgb, now.size) or b"")

    def find(self, name: str) -> str:
        found = poll(
            lambda: [each for each in self._showing() if name.casefold() in each.name.casefold()],
            _FIND_SECONDS,
        )
        if not found:
            raise _not_found(name)
        return _listed(found)

    def describe(self, step: Json, name: str) -> Json:
        """Where the step would act, for its card. With a name, on that element."""
        if step["verb"] in ("type", "key"):
            return {"window": self._inputs.ask("getwindowfocus", "getwindowname")[:200]}
        x, y, element = step["x"], step["y"], None
        if name:
            element = self._the_one(name)
            x, y = element.centre
        elif not (x < WIDTH and y < HEIGHT):
            raise Failed(f"The display is {WIDTH} by {HEIGHT} pixels.")
        elif isinstance(self._elements, Elements) and step["verb"] != "scroll":
            under = [e for e in self._showing() if e.left <= x < e.right and e.top <= y < e.bottom]
            element = min(under, key=lambda each: (each.area, not each.takes_input), default=None)
        title = self._window_at(x, y).get("title", "")
        return {"x": x, "y": y, "element": str(element or ""), "window": title}

    def perform(self, step: Json) -> None:
        if step["verb"].endswith("click"):
            window = self._window_at(step["x"], step["y"])
            if window and window["id"] != self._inputs.ask("getwindowfocus"):
                self._inputs.ask("windowfocus", window["id"])
        self._inputs.perform(step)

    def start(self, command: str, cwd: str) -> str:
        before = set(self._windows())
        child = self._child("bash", "--noprofile", "--norc", "-c", command, cwd=cwd)
        poll(lambda: set(self._windows()) - before or child.process.poll(), _WINDOW_SECONDS)
        if new := set(self._windows()) - before:
            self._inputs.ask("windowfocus", max(new))
            return f"Started. Its output goes to {child.log}."
        if (status := child.process.poll()) is not None:
            raise Failed(f"It ended with status {status}, and opened no window.\n{child.output}")
        return f"It has opened no window yet. Its output goes to {child.log}.\n{child.output}"

    def open(self, browser: str, url: str) -> str:
        """In a window that fills the display, in place of the last one."""
        if not self._browser or self._browser.has_ended:
            options = ("--ozone-platform=x11", "--force-renderer-accessibility")
            started = Browser(browser, self._folder, os.environ, *options)
            self._browser = self._cleanup.enter_context(closing(started))
        before, last = set(self._windows()), self._tab
        size = {"left": 0, "top": 0, "width": WIDTH, "height": HEIGHT}
        tab = self._tab = Tab(self._browser, newWindow=True, **size)
        if last:
            with suppress(Failed):  # it was closed by hand
                self._browser.call("Target.closeTarget", targetId=last.target)
        try:
            return tab.load(url)
        finally:
            tab.detach()
            for window in set(self._windows()) - before:
                self._inputs.ask("windowfocus", window)

    def _child(self, *argv: str, cwd: str = "/") -> Child:
        child = Child(argv, os.environ, next(self._logs), cwd=cwd)
        return self._cleanup.enter_context(closing(child))

    def _start_server(self) -> Child:
        number = os.environ["DISPLAY"][1:]
        fields = (b"", number.encode(), b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
        entry = b"".join(struct.pack(">H", len(field)) + field for field in fields)
        Path(os.environ["XAUTHORITY"]).write_bytes(struct.pack(">H", _ANY_ADDRESS) + entry)
        Path("/tmp/.X11-unix").mkdir(exist_ok=True)  # which only root's Xvfb would make
        server = self._child(
            *(self._programs["Xvfb"], f":{number}", "-screen", "0", f"{WIDTH}x{HEIGHT}x24"),
            *("-auth", os.environ["XAUTHORITY"], "-noreset", "-dpi", "96"),
            # "local" is the abstract socket, which programs outside the sandbox could reach.
            *("-nolisten", "tcp", "-nolisten", "local"),
        )
        _await_socket(server, Path(f"/tmp/.X11-unix/X{number}"), "Xvfb")
        return server

    def _start_bus(self) -> Elements:
        address = os.environ["DBUS_SESSION_BUS_ADDRESS"]
        bus = self._child(self._programs["dbus-daemon"], "--session", f"--address={address}")
        _await_socket(bus, self._folder / "bus", "dbus-daemon")
        return Elements(address, WIDTH, HEIGHT)

    def _showing(self) -> list[Element]:
        if isinstance(self._elements, Exception):
            raise Failed(f"Elements cannot be found by name here, so use X Y. {self._elements!r}")
        return self._elements.showing()

    def _the_one(self, name: str) -> Element:
        found = poll(lambda: named(self._showing(), name), _FIND_SECONDS)
        if not found:
            raise _not_found(name)
        if found[1:]:
            raise Failed(f"Several elements have that name, so use X Y.\n{_listed(found)}")
        return found[0]

    def _windows(self) -> list[str]:
        """Those with a title, from the bottom to the top. Menus have none."""
        return self._inputs.ask("search", "--onlyvisible", "--maxdepth", "1", "--name", ".").split()

    def _window_at(self, x: int, y: int) -> Json:
        for window in map(self._inputs.window, reversed(self._windows())):
            left, top, right, bottom = window["box"]
            if left <= x < right and top <= y < bottom:
                return window
        return {}


def _variables(folder: Path) -> dict[str, str]:
    # A client tries the abstract socket first, and with an open network that may be the owner's.
    taken = re.findall(r"/tmp/\.X11-unix/X(\d+)", Path("/proc/net/unix").read_text("latin-1"))
    numbers = (str(1000 + secrets.randbelow(9000)) for _ in itertools.count())
    return {
        "DISPLAY": ":" + next(number for number in numbers if number not in taken),
        "XAUTHORITY": str(folder / "Xauthority"),
        "XDG_RUNTIME_DIR": str(folder),
        "XDG_SESSION_TYPE": "x11",
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/bus",
        "GSETTINGS_BACKEND": "memory",
        "ACCESSIBILITY_ENABLED": "1",
        "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
    }


def _await_socket(server: Child, socket: Path, name: str) -> None:
    poll(lambda: socket.exists() or server.has_ended, _START_SECONDS, 0.02)
    if not socket.exists():
        raise Failed(f"{name} did not start: {server.output}")


def _listed(found: list[Element]) -> str:
    lines = [f"{each} at {each.centre[0]} {each.centre[1]}" for each in found[:_MOST_LISTED]]
    more = [f"and {len(found) - _MOST_LISTED} more"] if found[_MOST_LISTED:] else []
    return "\n".join((*lines, *more))


def _not_found(name: str) -> Failed:
    return Failed(
        f"No element on the display is named {name!r}. It may need scrolling to, or its program "
        "may name no elements. `find` alone lists them all."
    )
