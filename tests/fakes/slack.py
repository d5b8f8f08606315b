"""Slack on loopback: what people do, and the Socket Mode that tells the bot of it."""

import asyncio
import html
import itertools
import mimetypes
import time
from contextlib import suppress

from aiohttp import WSMsgType, web

from tests.fakes.chat import Sent
from tests.fakes.served import ServedChat
from tests.fakes.slack_api import (
    APP_TOKEN,
    BOT,
    BOT_TOKEN,
    MANIFEST,
    NAMES,
    TEAM,
    SlackApi,
)
from tests.fakes.slack_features import SlackFeatures

ACK_SECONDS = 3


class FakeSlack(SlackApi, SlackFeatures, ServedChat):
    name = "slack"
    room, other_room = "C0TEAM", "C0OTHER"
    sender, approver, second_approver, stranger = NAMES

    def __init__(self):
        super().__init__()
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.enterprise = None
        self.unacknowledged = {}  # envelopes by id
        self.requests = []  # (method, fields)
        self.sockets = []  # the newest gets the events
        self._muted = set()
        self._ids = itertools.count(1)
        self._tickets = set()
        self._due = {}  # envelope id -> when to send it (again)
        self._messages = []  # everyone's, as the API shows them
        self._metadata = {}
        self._files = {}
        self._latest = []

    def routes(self):
        return [
            web.route("*", "/api/{method}", self._call),
            web.get("/link", self._serve_socket),
            web.get("/files-pri/{id}", self._serve_file),
            web.get("/sign-in", self._serve_sign_in),
            web.post("/upload/{id}", self._take_file),
        ]

    async def __aenter__(self):
        self._delivering = asyncio.create_task(self._deliver())
        return await super().__aenter__()

    async def __aexit__(self, *error):
        self._delivering.cancel()
        with suppress(asyncio.CancelledError):
            await self._delivering
        await self.cut()
        await super().__aexit__(*error)

    def settings(self):
        return {
            "api_url": self.url,
            "bot_token": BOT_TOKEN,
            "app_token": APP_TOKEN,
            "senders": [self.sender],
            "approvers": [self.approver, self.second_approver],
        }

    # What people do

    def user(self, number):
        return f"U1{number:06}"

    async def say(self, user, text, *, room=None, follows=None, file=None, age=0, **fields):
        """Write exactly this, in Slack's markup. `fields` add to the event or replace."""
        room = room or (follows.room if follows else self.room)
        kind = "im" if room.startswith("D") else "channel"
        event = {"type": "message", "channel": room, "channel_type": kind, "ts": self._stamp(age)}
        event.update(user=user, team=TEAM, text=text)
        if follows:
            root = event["thread_ts"] = follows.thread or follows.id
            event["parent_user_id"] = BOT if self.find(room, root) else user
        if file:
            event.update(subtype="file_share", files=[self._attach(*file)])
        event.update(fields)
        self._messages.append(event)
        events = [event]
        if f"<@{BOT}>" in text and kind != "im":  # then it comes twice, in either order
            shared = {k: v for k, v in event.items() if k not in ("channel_type", "subtype")}
            events.insert(len(self._messages) % 2, {**shared, "type": "app_mention"})
        self.push(*events)
        thread = event.get("thread_ts") or (None if kind == "im" else event["ts"])
        return Sent(event["ts"], room, thread)

    async def mention(self, user, text, **options):
        return await self.say(user, f"<@{BOT}> {html.escape(text, False)}".rstrip(), **options)

    async def direct(self, user, text, **options):
        return await self.say(user, html.escape(text, False), room=f"D{user}", **options)

    async def edit(self, user, sent, text):
        """Rewrite a message so that it mentions the bot. That comes twice, as a new one does."""
        post = next(m for m in self._messages if m["ts"] == sent.id)
        previous = dict(post)
        post.update(text=f"<@{BOT}> {text}", edited={"user": user, "ts": self._stamp()})
        change = {"type": "message", "subtype": "message_changed", "ts": self._stamp()}
        change.update(channel=sent.room, message=dict(post), previous_message=previous)
        self.push(change, {**post, "type": "app_mention"})

    def shared_file(self, name, content):
        return self._attach(name, content)

    def fill_thread(self, root, texts):
        """Replies of which the bot got no event."""
        post = {"type": "message", "user": self.stranger, "thread_ts": root.id}
        self._messages += [{**post, "ts": self._stamp(), "text": text} for text in texts]

    async def click(self, user, card, label, team=TEAM):
        value = card.first_buttons[label]
        thread = {"thread_ts": card.thread} if card.thread else {}
        action = {"type": "button", "block_id": "b", "action_id": value, "value": value}
        payload = {
            "type": "block_actions",
            "user": {"id": user, "username": user.lower(), "team_id": team},
            "team": {"id": TEAM},
            "channel": {"id": card.room},
            "container": {"type": "message", "channel_id": card.room, "message_ts": card.id},
            "message": {"ts": card.id, **thread},
            "actions": [{**action, "action_ts": self._stamp()}],
        }
        self._latest = [("interactive", payload)]
        await self.redeliver()

    def push(self, *events, **fields):
        wrapper = {"type": "event_callback", "team_id": TEAM, **fields}
        self._latest = [
            ("events_api", {**wrapper, "event_id": f"Ev{next(self._ids)}", "event": event})
            for event in events
        ]
        for envelope in self._latest:
            self.enqueue(*envelope)

    def enqueue(self, kind, payload):
        envelope_id = f"envelope{next(self._ids)}"
        self.unacknowledged[envelope_id] = {
            "envelope_id": envelope_id,
            "type": kind,
            "payload": payload,
        }
        self._due[envelope_id] = 0
        self.changed()

    async def redeliver(self):
        for envelope in self._latest:
            self.enqueue(*envelope)

    async def cut(self):
        sockets, self.sockets = self.sockets, []
        for _, request in sockets:
            if request.transport:
                request.transport.abort()

    def go_quiet(self):
        """The connections stay open and carry nothing, as after a laptop's sleep."""
        self._muted.update(id(socket) for socket, _ in self.sockets)
        self.sockets = []

    async def ask_to_reconnect(self, reason="refresh_requested"):
        await self.sockets[-1][0].send_json({"type": "disconnect", "reason": reason})

    def _stamp(self, age=0):
        return f"{int(time.time() - age)}.{next(self._ids):06}"

    def _attach(self, name, content):
        file_id = f"F{next(self._ids)}"
        self._files[file_id] = name, content
        return {
            "id": file_id,
            "name": name,
            "size": len(content),
            "mimetype": mimetypes.guess_type(name)[0] or "application/octet-stream",
            "url_private_download": f"{self.url}/files-pri/{file_id}",
        }

    # The socket

    async def _serve_socket(self, request):
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        with suppress(ConnectionError):
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
            if not self.sockets:  # what Slack would retry within minutes comes at once
                self._due = dict.fromkeys(self.unacknowledged, 0)
            self.sockets.append((socket, request))
            self.connections += 1
            self.changed()
            try:
                await self._read(socket)
            finally:
                self.sockets = [pair for pair in self.sockets if pair[0] is not socket]
                self.changed()
        return socket

    async def _read(self, socket):
        async for frame in socket:
            if id(socket) in self._muted:
                continue
            if frame.type is WSMsgType.PING:
                await socket.pong(frame.data)
            elif frame.type is WSMsgType.TEXT:
                self.unacknowledged.pop(frame.json()["envelope_id"], None)
                self._due.pop(frame.json()["envelope_id"], None)
                self.changed()

    async def _deliver(self):
        while True:
            change, now = self._change, time.monotonic()
            for envelope_id in [name for name, due in self._due.items() if due <= now]:
                if self.sockets and (envelope := self.unacknowledged.get(envelope_id)):
                    self._due[envelope_id] = now + ACK_SECONDS
                    envelope["retry_attempt"] = envelope.get("retry_attempt", -1) + 1
                    with suppress(ConnectionError):
                        await self.sockets[-1][0].send_json(envelope)
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await change.wait()
