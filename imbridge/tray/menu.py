"""The icon's menu, as panels read it over D-Bus: `com.canonical.dbusmenu`."""

from collections.abc import Callable, Iterable
from itertools import count
from typing import Annotated

from dbus_fast import DBusError, ErrorType, PropertyAccess, Variant
from dbus_fast.annotations import (
    DBusBool,
    DBusInt32,
    DBusSignature,
    DBusStr,
    DBusUInt32,
    DBusVariant,
)
from dbus_fast.service import ServiceInterface, dbus_method, dbus_property, dbus_signal

from imbridge.common.values import shortened
from imbridge.tray.view import Action, Entry

Properties = dict[str, Variant]
Node = tuple[int, Properties, list[Variant]]

Ids = Annotated[list[int], DBusSignature("ai")]
Names = Annotated[list[str], DBusSignature("as")]
Layout = Annotated[tuple[int, Node], DBusSignature("u(ia{sv}av)")]
Group = Annotated[list[tuple[int, Properties]], DBusSignature("a(ia{sv})")]
Events = Annotated[list[tuple[int, str, Variant, int]], DBusSignature("a(isvu)")]
TwoLists = Annotated[tuple[list[int], list[int]], DBusSignature("aiai")]
Revised = Annotated[tuple[int, int], DBusSignature("ui")]

_ROOT = 0
_LONGEST_LABEL = 120


class Menu(ServiceInterface):
    """An id is never given to another entry, so a click on an outdated menu cannot go astray."""

    def __init__(self, clicked: Callable[[Action], None]) -> None:
        super().__init__("com.canonical.dbusmenu")
        self._clicked = clicked
        self._entries: dict[int, Entry] = {}
        self._ids = count(_ROOT + 1)
        self._revision = 0

    def show(self, entries: tuple[Entry, ...]) -> None:
        if entries == tuple(self._entries.values()):
            return
        known = {entry: number for number, entry in self._entries.items()}
        self._entries = {known.pop(entry, 0) or next(self._ids): entry for entry in entries}
        self._revision += 1
        self.LayoutUpdated()

    @dbus_property(PropertyAccess.READ)
    def Version(self) -> DBusUInt32:
        return 3

    @dbus_property(PropertyAccess.READ)
    def Status(self) -> DBusStr:
        return "normal"

    @dbus_method()
    def GetLayout(self, parent: DBusInt32, depth: DBusInt32, names: Names) -> Layout:
        children = [
            Variant("(ia{sv}av)", (number, self._properties(number, names), []))
            for number in (self._entries if parent == _ROOT and depth else ())
        ]
        return self._revision, (parent, self._properties(parent, names), children)

    @dbus_method()
    def GetGroupProperties(self, numbers: Ids, names: Names) -> Group:
        known = (_ROOT, *self._entries)
        return [(each, self._properties(each, names)) for each in numbers or known if each in known]

    @dbus_method()
    def GetProperty(self, number: DBusInt32, name: DBusStr) -> DBusVariant:
        if (value := self._properties(number, ()).get(name)) is None:
            raise DBusError(ErrorType.INVALID_ARGS, "The entry has no such property.")
        return value

    @dbus_method()
    def Event(self, number: DBusInt32, kind: DBusStr, data: DBusVariant, at: DBusUInt32) -> None:
        self._take(number, kind)

    @dbus_method()
    def EventGroup(self, events: Events) -> Ids:
        for number, kind, _, _ in events:
            self._take(number, kind)
        return [number for number, *_ in events if number not in (_ROOT, *self._entries)]

    @dbus_method()
    def AboutToShow(self, number: DBusInt32) -> DBusBool:
        return False

    @dbus_method()
    def AboutToShowGroup(self, numbers: Ids) -> TwoLists:
        return [], []

    @dbus_signal()
    def LayoutUpdated(self) -> Revised:
        return self._revision, _ROOT

    def _take(self, number: int, kind: str) -> None:
        if kind == "clicked" and (entry := self._entries.get(number)) and entry.action:
            self._clicked(entry.action)

    def _properties(self, number: int, names: Iterable[str]) -> Properties:
        if number == _ROOT:
            found = {"children-display": Variant("s", "submenu")}
        elif (entry := self._entries.get(number)) is None:
            raise DBusError(ErrorType.INVALID_ARGS, "The menu has no such entry.")
        elif not entry.label:
            found = {"type": Variant("s", "separator")}
        else:
            label = shortened(entry.label, _LONGEST_LABEL).replace("_", "__")  # one marks a key
            found = {"label": Variant("s", label), "enabled": Variant("b", bool(entry.action))}
        return {name: value for name, value in found.items() if not names or name in names}
