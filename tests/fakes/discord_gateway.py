"""The part of the Discord stand-in that tells the bot of events: sessions and their sockets."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.fakes.discord_api import BOT, DIRECT, GUILD, THREAD, user_object

MESSAGE_CONTENT = 1 << 15


@dataclass
class Session:
    intents: int
    events: list = field(default_factory=list)  # all of them, for a resume
    outgoing: asyncio.Queue | None = None  # while it is connected


class DiscordGateway:
    """It works on the state of `FakeDiscord`."""

    def socket_url(self, path):
        return f"{self.url.replace('http', 'ws', 1)}/{path}"

    def dispatch(self, kind, data):
        for session in self.sessions.values():
            self._dispatch_to(session, kind, data)

    def _dispatch_to(self, session, kind, data):
        if kind.startswith("MESSAGE_") and not session.intents & MESSAGE_CONTENT:
            data = self.without_content(data)
        session.events.append(
            json.dumps({"op": 0, "s": len(session.events) + 1, "t": kind, "d": data})
        )
        if session.outgoing:
            session.outgoing.put_nowait(session.events[-1])

    async def cut(self):
        for request in self.sockets.values():
            if request.transport:
                request.transport.abort()
        self.go_quiet()

    def go_quiet(self):
        """The connections stay open and carry nothing, as after a laptop's sleep."""
        self.sockets = {}
        for session in self.sessions.values():
            session.outgoing = None

    async def send_frame(self, op, data=None):
        for socket in self.sockets:
            await socket.send_json({"op": op, "d": data})

    async def close_with(self, code):
        sockets = self.sockets
        self.go_quiet()
        for socket in sockets:
            await socket.close(code=code)

    async def _serve_socket(self, request):
        if request.match_info["path"] == "resume" and not self.can_resume:
            raise web.HTTPServiceUnavailable
        if (request.query.get("v"), request.query.get("encoding")) != ("10", "json"):
            self.violate("the gateway's address needs its version and encoding")
        socket, outgoing = web.WebSocketResponse(max_msg_size=4096, timeout=0.1), asyncio.Queue()
        await socket.prepare(request)
        self.sockets[socket] = request
        outgoing.put_nowait(json.dumps({"op": 10, "d": {"heartbeat_interval": self.heartbeat_ms}}))
        writing = asyncio.create_task(_write(socket, outgoing))
        try:
            await self._read(socket, outgoing, request.match_info["path"])
        finally:
            writing.cancel()
            self.sockets.pop(socket, None)
            for session in self.sessions.values():
                session.outgoing = None if session.outgoing is outgoing else session.outgoing
            self.changed()
        return socket

    async def _read(self, socket, outgoing, path):
        while (message := await socket.receive()).type is WSMsgType.TEXT:
            if socket not in self.sockets:
                continue
            self.wait_needed((f"the gateway, on socket {id(socket)}", 120, 60))
            op, data = message.json()["op"], message.json()["d"]
            if op == 1:
                self.heartbeats.append(data)
                outgoing.put_nowait('{"op":11}')
            elif data["token"] != self.token:
                await socket.close(code=4004)
            elif op == 2 and data["intents"] & MESSAGE_CONTENT and not self.content_intent:
                await socket.close(code=4014)
            elif op == 2:
                self._identify(data, outgoing)
            elif op == 6:
                self._resume(data, outgoing, path)
            self.changed()
        if message.type is WSMsgType.CLOSE and message.data in (1000, 1001):
            self.sessions = {k: s for k, s in self.sessions.items() if s.outgoing is not outgoing}

    def _identify(self, data, outgoing):
        self.identified_at.append(time.monotonic())
        self.sessions_left -= 1
        if self.sessions_left < 0:
            self.violate("more than 1,000 sessions in a day, for which Discord resets the token")
        session_id = f"session{len(self.identified_at)}"
        session = self.sessions[session_id] = Session(data["intents"], outgoing=outgoing)
        ready = {
            "v": 10,
            "user": user_object(BOT),
            "application": {"id": BOT, "flags": self.content_intent << 19},
            "guilds": [{"id": GUILD, "unavailable": True}],
            "session_id": session_id,
            "resume_gateway_url": self.socket_url("resume"),
        }
        self._dispatch_to(session, "READY", ready)
        channels = [each for each in self.channels.values() if each["type"] not in (DIRECT, THREAD)]
        guild = {"id": GUILD, "name": "Shop", "roles": self.roles(), "channels": channels}
        self._dispatch_to(session, "GUILD_CREATE", guild | {"unavailable": False})
        self.connections += 1

    def _resume(self, data, outgoing, path):
        session = self.sessions.get(data["session_id"])
        if path != "resume":
            self.violate("a session is resumed at its resume_gateway_url")
        if not session:
            outgoing.put_nowait('{"op":9,"d":false}')
            return
        session.outgoing = outgoing
        for event in session.events[data["seq"] :]:
            if '"t": "RESUMED"' not in event:
                outgoing.put_nowait(event)
        self._dispatch_to(session, "RESUMED", {})
        self.connections += 1


async def _write(socket, outgoing):
    with suppress(ConnectionError):
        while True:
            await socket.send_str(await outgoing.get())
