"""The icon, as panels read it over D-Bus: `org.kde.StatusNotifierItem`."""

from html import escape
from typing import Annotated

from dbus_fast import PropertyAccess
from dbus_fast.annotations import DBusBool, DBusObjectPath, DBusSignature, DBusStr
from dbus_fast.service import ServiceInterface, dbus_property, dbus_signal

from imbridge.tray.icons import Pixmap, pixmaps
from imbridge.tray.view import View

ITEM_PATH, MENU_PATH = "/StatusNotifierItem", "/MenuBar"

Pixmaps = Annotated[list[Pixmap], DBusSignature("a(iiay)")]
Tip = Annotated[tuple[str, list[Pixmap], str, str], DBusSignature("(sa(iiay)ss)")]


class Item(ServiceInterface):
    """It has no `Activate`, so that a panel opens the menu on any click."""

    def __init__(self, view: View) -> None:
        super().__init__("org.kde.StatusNotifierItem")
        self._view = view

    def show(self, view: View) -> None:
        before, self._view = self._view, view
        if view.state != before.state:
            self.NewIcon()
            self.NewAttentionIcon()
            self.NewStatus()
        if view.summary != before.summary:
            self.NewToolTip()

    @dbus_property(PropertyAccess.READ)
    def Category(self) -> DBusStr:
        return "ApplicationStatus"

    @dbus_property(PropertyAccess.READ)
    def Id(self) -> DBusStr:
        return "imbridge"

    @dbus_property(PropertyAccess.READ)
    def Title(self) -> DBusStr:
        return "imbridge"

    @dbus_property(PropertyAccess.READ)
    def Status(self) -> DBusStr:
        return self._status()

    @dbus_property(PropertyAccess.READ)
    def IconName(self) -> DBusStr:
        return ""

    @dbus_property(PropertyAccess.READ)
    def IconPixmap(self) -> Pixmaps:
        return pixmaps(self._view.state)

    @dbus_property(PropertyAccess.READ)
    def AttentionIconPixmap(self) -> Pixmaps:
        return pixmaps(self._view.state)

    @dbus_property(PropertyAccess.READ)
    def ToolTip(self) -> Tip:
        return "", [], "imbridge", escape(self._view.summary, quote=False)  # it may hold markup

    @dbus_property(PropertyAccess.READ)
    def ItemIsMenu(self) -> DBusBool:
        return True

    @dbus_property(PropertyAccess.READ)
    def Menu(self) -> DBusObjectPath:
        return MENU_PATH

    @dbus_signal()
    def NewIcon(self) -> None:
        pass

    @dbus_signal()
    def NewAttentionIcon(self) -> None:
        pass

    @dbus_signal()
    def NewToolTip(self) -> None:
        pass

    @dbus_signal()
    def NewStatus(self) -> DBusStr:
        return self._status()

    def _status(self) -> str:
        return "NeedsAttention" if self._view.state == "waiting" else "Active"
