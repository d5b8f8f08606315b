"""People in an encrypted room on Synapse, each on a real client. The server can be made to lie."""

import asyncio
import base64
import json
import mimetypes
import time
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from aiohttp import web

from tests.fakes.chat import DEADLINE, Sent
from tests.fakes.matrix import ENCRYPTION, SynapseChat
from tests.fakes.matrix_server import DOMAIN
from tests.tools import TOOLS, missing

_NODE = TOOLS / "emulate/node/bin/node"
_LIBRARY = TOOLS / "matrix-client"
PASSWORD = "password"


@dataclass
class Device:
    """One login of a person's. `events` are those it has received, by id."""

    chat: "EncryptedChat"
    user: str
    name: str = field(default_factory=lambda: uuid4().hex)
    id: str = ""
    key: str = ""
    events: dict = field(default_factory=dict)

    async def does(self, action, **arguments):
        return await self.chat.ask({"action": action, "device": self.name, **arguments})

    async def cross_signs(self):
        """Returns the new master key."""
        return await self.does("crossSign", password=PASSWORD)

    async def sends(self, content, *, room=None, kind="m.room.message"):
        room = room or self.chat.room
        if isinstance(content, str):
            mentions = {"user_ids": [self.chat.bot]}
            content = {"msgtype": "m.text", "body": content, "m.mentions": mentions}
        options = {"room": room, "type": kind, "content": content, "reader": self.chat.bot}
        return Sent(await self.does("send", **options), room)

    async def reads(self, ref):
        """The text of a message, or None once the client knows that it gets no key."""

        def settled():
            event = self.events.get(ref.id)
            return event and event["failure"] != "MEGOLM_UNKNOWN_INBOUND_SESSION_ID" and event

        event = await self.chat.until(settled)
        return None if event["failure"] else event["content"]["body"]


class EncryptedChat(SynapseChat):
    """`room` is encrypted and `other_room` is not. `posted` is what the sender's client shows.

    A client gives keys only to a bot that has published its own, so start the bot first.
    """

    def __init__(self):
        super().__init__()
        self.rate_limits = False
        # A person has one identity on a server, so no test shares its people with another.
        for role in ("sender", "approver", "second_approver", "stranger"):
            setattr(self, role, f"@{role}{uuid4().hex[:6]}:{DOMAIN}")
        self.first_devices = {}
        self.lies = {}  # a part of a path: what changes the answers to it, in place
        self.swapped_file = None  # served in place of every file
        self.wire = []  # the path and body of each request of the bot's
        self._devices = {}
        self._answers = []
        self._client = None

    async def __aenter__(self):
        if not (_LIBRARY / "node_modules").exists():
            missing("matrix-js-sdk is not installed: install micromamba, then run `make test`")
        pipe = asyncio.subprocess.PIPE
        self._client = await asyncio.create_subprocess_exec(
            *(_NODE, "--liftoff-only", Path(__file__).with_name("matrix_client.mjs")),
            cwd=_LIBRARY,
            env={},
            stdin=pipe,
            stdout=pipe,
            limit=2**24,
        )
        self._reading = asyncio.create_task(self._read())
        await super().__aenter__()
        path = "rooms", self.room, "state", ENCRYPTION["type"]
        await self.call(self.sender, "PUT", *path, body=ENCRYPTION["content"])
        return self

    async def __aexit__(self, *error):
        self._client.stdin.close()
        await self._client.wait()
        await self._reading
        await super().__aexit__(*error)

    async def device_of(self, user):
        """Their first device, which they have cross-signed."""
        if user not in self.first_devices:
            self.first_devices[user] = await self.log_in(user)
            await self.first_devices[user].cross_signs()
        return self.first_devices[user]

    async def log_in(self, user):
        """A device that nobody has verified. A homeserver can add one for any of its users."""
        await self.join(user, self.room)
        device = Device(self, user)
        self._devices[device.name] = device
        login = await device.does("login", baseUrl=self.server.url, user=user, password=PASSWORD)
        device.id, device.key = login["id"], login["key"]
        return device

    async def say(self, user, content, *, room=None, follows=None, kind="m.room.message", age=0):
        room = room or self.room
        if room == self.other_room:
            return await self.say_in_the_clear(user, content, room=room)
        if kind == "m.room.message":
            content = {"msgtype": "m.text", **content}
        if follows:
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": follows.id}}
        self._latest = user, await (await self.device_of(user)).sends(content, room=room, kind=kind)
        return self._latest[1]

    async def say_in_the_clear(self, user, content, **options):
        return await super().say(user, content, **options)

    async def attached(self, user, file):
        if not file:
            return {}
        name, data = file
        device = await self.device_of(user)
        return {
            "msgtype": "m.file",
            "filename": name,
            "file": await device.does("upload", data=base64.b64encode(data).decode()),
            "info": {"mimetype": mimetypes.guess_type(name)[0], "size": len(data)},
        }

    async def stored(self, sent):
        """An event as the server has it."""
        return await self.call(self.sender, "GET", "rooms", self.room, "event", sent.id)

    def forge(self, event, **changes):
        """Show the bot an event that nobody sent."""
        fresh = {"event_id": f"${uuid4().hex}", "origin_server_ts": int(1000 * time.time())}
        forged = event | fresh | changes
        self.repeat(forged.get("room_id", self.room), forged)
        return Sent(forged["event_id"], self.room)

    async def ask(self, request):
        self._answers.append(answer := asyncio.Future())
        line = json.dumps(request | {"number": len(self._answers) - 1})
        self._client.stdin.write(f"{line}\n".encode())
        reply = await asyncio.wait_for(answer, DEADLINE)
        assert "error" not in reply, reply["error"]
        return reply["result"]

    async def _read(self):
        async for line in self._client.stdout:
            said = json.loads(line)
            if "number" in said:
                self._answers[said["number"]].set_result(said)
            else:
                self._received(self._devices[said["device"]], said)
                self.changed()

    def _received(self, device, event):
        known = device.events.get(event["id"])
        device.events[event["id"]] = event
        shown = device is self.first_devices.get(self.sender) and event["sender"] == self.bot
        is_new = not event["failure"] and (not known or known["failure"])
        if shown and is_new and event["encrypted"]:
            super()._show(event["room"], event["id"], event["content"])
            if "file" in event:
                self.posted[-1].file = base64.b64decode(event["file"])

    def _show(self, room, event_id, content):
        if "ciphertext" not in content:
            super()._show(room, event_id, content)

    def _fill(self, message, content):
        """Here a card has no buttons, and no legend of them."""
        super()._fill(message, content | {"imbridge.buttons": {}})

    async def _forward(self, request):
        self.wire.append((request.path, await request.read()))
        if self.swapped_file and "/media/download/" in request.path:
            return web.Response(body=self.swapped_file)
        response = await super()._forward(request)
        for part, change in list(self.lies.items()):
            if part in request.path and response.status == 200:
                change(answer := json.loads(response.body))
                response = web.json_response(answer)
        return response

    async def _register(self, user):
        if user != self.bot and user not in self.server.people:
            await asyncio.to_thread(self.server.register, user[1:].partition(":")[0])
            self.server.people.add(user)
