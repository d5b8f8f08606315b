"""A private session bus, and a desktop's panel on it."""

import asyncio
import subprocess
from contextlib import asynccontextmanager

from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus

from tests.fakes.chat import DEADLINE
from tests.tools import need_programs

WATCHER, ITEM, MENU = (
    "org.kde.StatusNotifierWatcher",
    "org.kde.StatusNotifierItem",
    "com.canonical.dbusmenu",
)
_CONFIG = """<busconfig><type>session</type><listen>unix:path={socket}</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
</policy></busconfig>"""


@asynccontextmanager
async def session_bus(folder):
    """It can start no service of the machine's."""
    need_programs("dbus-daemon")
    (folder / "bus.conf").write_text(_CONFIG.format(socket=folder / "bus"))
    daemon = await asyncio.create_subprocess_exec(
        *("dbus-daemon", "--nofork", "--print-address", f"--config-file={folder / 'bus.conf'}"),
        stdout=subprocess.PIPE,
        env={},
    )
    try:
        yield (await daemon.stdout.readline()).decode().strip()
    finally:
        daemon.terminate()
        await daemon.wait()


class Panel:
    """Like a real one, it reads the icon and the menu again only when a signal tells it to."""

    def __init__(self, address):
        self.bus = MessageBus(address)
        self.icon, self.menu = {}, {}
        self._item = None
        self._news = asyncio.Queue()

    async def __aenter__(self):
        await self.bus.connect()
        self.bus.add_message_handler(self._take)
        daemon = ("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")
        await self._call(*daemon, "AddMatch", "s", "type='signal'")
        await self.bus.request_name(WATCHER)
        return self

    async def __aexit__(self, *error):
        self.bus.disconnect()
        await self.bus.wait_for_disconnect()

    async def shows(self, *labels):
        async with asyncio.timeout(DEADLINE):
            while not (self._news.empty() and all(label in self.menu for label in labels)):
                await self._read(await self._news.get())

    async def click(self, label=None, *, number=None):
        event = (number or self.menu[label], "clicked", Variant("s", ""), 0)
        await self._call(self._item, self.icon["Menu"], MENU, "Event", "isvu", *event)

    def _take(self, message):
        if message.member == "RegisterStatusNotifierItem":
            self._item = message.body[0]
            self._news.put_nowait(ITEM)
            self._news.put_nowait(MENU)
            return Message.new_method_return(message)
        if self._item and message.message_type == MessageType.SIGNAL:
            self._news.put_nowait(message.interface)
        return None

    async def _read(self, interface):
        if interface == ITEM:
            place = (self._item, "/StatusNotifierItem", "org.freedesktop.DBus.Properties")
            [found] = await self._call(*place, "GetAll", "s", ITEM)
            self.icon = {name: each.value for name, each in found.items()}
        elif interface == MENU:
            place = (self._item, self.icon["Menu"], MENU)
            _, (_, _, children) = await self._call(*place, "GetLayout", "iias", 0, -1, [])
            entries = (child.value for child in children)
            self.menu = {each["label"].value: at for at, each, _ in entries if "label" in each}

    async def _call(self, name, path, interface, member, signature, *body):
        message = Message(name, path, interface, member, signature=signature, body=list(body))
        reply = await self.bus.call(message)
        assert reply.message_type == MessageType.METHOD_RETURN, reply.body
        return reply.body
