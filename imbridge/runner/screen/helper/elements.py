"""Find what programs show on a display, by asking them over the accessibility bus (AT-SPI)."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from jeepney import DBusAddress, DBusErrorResponse, new_method_call
from jeepney.io.blocking import DBusConnection, open_dbus_connection
from jeepney.wrappers import unwrap_msg

Node = tuple[str, str]  # a program's name on the bus, and an object's path

_ROOT = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
_ACCESSIBLE, _COMPONENT = "org.a11y.atspi.Accessible", "org.a11y.atspi.Component"
_PROPERTIES = "org.freedesktop.DBus.Properties"
_FOCUSABLE, _SHOWING = 1 << 11, 1 << 25
_ON_SCREEN = 0  # a kind of coordinates
_ANSWER_SECONDS = 3
_WALK_SECONDS = 10


class Element(NamedTuple):
    """Something that has a name, with the part of its box that is on the display."""

    role: str
    name: str
    left: int
    top: int
    right: int
    bottom: int
    takes_input: bool

    @property
    def centre(self) -> tuple[int, int]:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2

    @property
    def area(self) -> int:
        return (self.right - self.left) * (self.bottom - self.top)

    def __str__(self) -> str:
        return f'{self.role} "{self.name[:100]}"'


class Elements:
    """The elements of the programs that use one session bus."""

    def __init__(self, session_bus: str, width: int, height: int) -> None:
        self._size = width, height
        with open_dbus_connection(session_bus) as session:
            launcher = ("org.a11y.Bus", "/org/a11y/bus")
            (address,) = _call(session, launcher, "org.a11y.Bus", "GetAddress", seconds=20)
        self._bus = open_dbus_connection(address)

    def showing(self) -> list[Element]:
        """In reading order."""
        found: list[Element] = []
        deadline = time.monotonic() + _WALK_SECONDS
        programs = self._children(_ROOT)
        stack = [window for program in programs for window in self._children(program)][::-1]
        while stack and time.monotonic() < deadline:
            node = stack.pop()
            with suppress(DBusErrorResponse, TimeoutError):  # it has just gone, or is busy
                if (state := _call(self._bus, node, _ACCESSIBLE, "GetState")[0][0]) & _SHOWING:
                    stack += self._children(node)[::-1]
                    found += self._element(node, state)
        return found

    def _children(self, node: Node) -> list[Node]:
        with suppress(DBusErrorResponse, TimeoutError):
            return list(_call(self._bus, node, _ACCESSIBLE, "GetChildren")[0])
        return []

    def _element(self, node: Node, state: int) -> Iterator[Element]:
        ((_, name),) = _call(self._bus, node, _PROPERTIES, "Get", "ss", _ACCESSIBLE, "Name")
        if not (name := " ".join(name.split())):
            return
        ((x, y, width, height),) = _call(self._bus, node, _COMPONENT, "GetExtents", "u", _ON_SCREEN)
        left, top = max(x, 0), max(y, 0)
        right, bottom = min(x + width, self._size[0]), min(y + height, self._size[1])
        if left < right and top < bottom:
            (role,) = _call(self._bus, node, _ACCESSIBLE, "GetRoleName")
            yield Element(role, name, left, top, right, bottom, bool(state & _FOCUSABLE))


def named(elements: list[Element], name: str) -> list[Element]:
    """The best matches: by the whole name before a part of it, and a field before its label."""
    wanted = " ".join(name.casefold().split())
    partly = [each for each in elements if wanted in each.name.casefold()]
    wholly = [
        each for each in partly if each.name.casefold().rstrip(":： *") == wanted.rstrip(":： *")
    ]
    best = wholly or partly
    best = [each for each in best if each.takes_input] or best
    return list({each.centre: each for each in best}.values())


def _call(
    bus: DBusConnection,
    node: Node,
    interface: str,
    method: str,
    signature: str | None = None,
    *arguments: object,
    seconds: float = _ANSWER_SECONDS,
) -> tuple[Any, ...]:
    address = DBusAddress(node[1], node[0], interface)
    message = new_method_call(address, method, signature, arguments)
    return tuple(unwrap_msg(bus.send_and_get_reply(message, timeout=seconds)))
