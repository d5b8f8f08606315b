"""Feishu on loopback: what people do, and the long connection that tells the bot of it.

It shares the adapter's codec for frames, which the SDK's own protobuf checks.
"""

import asyncio
import base64
import json
import time
from contextlib import suppress
from itertools import count

from aiohttp import web

from adapters.chats.feishu.frames import CONTROL, DATA, Frame
from tests.fakes.chat import Sent
from tests.fakes.feishu_api import APP_ID, APP_SECRET, BOT, NAMES, SCOPES, TENANT, FeishuApi
from tests.fakes.served import ServedChat

SERVICE = 7
PIECE_BYTES = 4000
TO_RECEIVE = ("im:message.group_at_msg:readonly", "im:message.p2p_msg:readonly")


class FakeFeishu(FeishuApi, ServedChat):
    name = "feishu"
    room, other_room = "oc_team", "oc_other"
    sender, approver, second_approver, stranger = NAMES

    def __init__(self):
        super().__init__()
        self.secret = APP_SECRET
        self.scopes = {*SCOPES.values(), *TO_RECEIVE, "contact:user.base:readonly"}
        self.activate_status = 2
        self.endpoint_error = 0
        self.month_is_spent = False
        self.has_threads = True
        self.rejects_photos = False
        self.token_seconds = 7200
        self.ping_seconds = 120
        self.click_seconds = 30  # Feishu's 3 would fail on a busy machine
        self.issued, self.valid_tokens = [], set()
        self.sockets = {}  # the newest gets the events
        self.unacknowledged = {}  # events, by their frame's id
        self.messages, self.files = {}, {}
        self._ids = count(1)
        self._tickets, self._uuids = set(), {}
        self._clicked = {}  # by frame: who, the card, its content at the time, and that time
        self._latest = None

    def routes(self):
        return [
            *self.api_routes(),
            web.post("/callback/ws/endpoint", self._endpoint),
            web.get("/ws/v2", self._serve_socket),
        ]

    async def __aexit__(self, *error):
        await self.cut()
        await super().__aexit__(*error)

    def settings(self):
        return {
            "api_url": self.url,
            "app_id": APP_ID,
            "app_secret": APP_SECRET,
            "senders": [self.sender],
            "approvers": [self.approver, self.second_approver],
        }

    # What people do

    def user(self, number):
        return f"ou_user{number}"

    async def say(self, user, body, *, kind="text", room=None, follows=None, age=0, **options):
        """`body` is a text or a message's content. `mentions` are ids, in the text's order."""
        room = room or (follows.room if follows else self.room)
        parent = follows and self.messages[follows.thread or follows.id]
        content = json.dumps({"text": body} if isinstance(body, str) else body, ensure_ascii=False)
        message = self.store(
            user, room, kind, content, parent, bool(follows and follows.thread), age
        )
        message["mentions"] = [
            {"key": f"@_user_{n}", "id": each, "name": NAMES.get(each, "imbridge")}
            for n, each in enumerate(options.get("mentions", ()), 1)
        ]
        direct = room.startswith("ou_")
        if direct or BOT in options.get("mentions", ()) or "im:message.group_msg" in self.scopes:
            self.announce(message, options.get("tenant", TENANT))
        thread = follows.thread if follows else None if direct else message["message_id"]
        return Sent(message["message_id"], room, thread)

    async def mention(self, user, text, *, file=None, **options):
        if not file:
            return await self.say(user, f"@_user_1 {text}".rstrip(), mentions=[BOT], **options)
        kind, node = self._attach(*file)
        row = [{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": f" {text}"}]
        post = {"title": "", "content": [row, [{"tag": "img", **node}]]}
        post = post if kind == "image" else {"content": [row], "files": [node]}
        return await self.say(user, post, kind="post", mentions=[BOT], **options)

    async def direct(self, user, text, *, file=None, **options):
        if not file:
            return await self.say(user, text, room=user, **options)
        kind, node = self._attach(*file)
        if text:
            kind, node = "post", {"content": [[{"tag": "text", "text": text}]], "files": [node]}
        return await self.say(user, node, kind=kind, room=user, **options)

    async def voice(self, user, content):
        note = {"file_key": self.add_file("file", "", content), "duration": 2000}
        return await self.say(user, note, kind="audio", room=user)

    async def click(self, user, card, label, tenant=TENANT):
        click = {
            "operator": {"open_id": user, "tenant_key": tenant},
            "token": "c-update-token",
            "action": {"tag": "button", "value": json.loads(card.first_buttons[label])},
            "host": "im_message",
            "context": {"open_message_id": card.id, "open_chat_id": card.room},
        }
        self._latest = self._event("card.action.trigger", click)
        content = self.messages[card.id]["body"]
        self._clicked[self.push(self._latest)] = user, card, content, time.monotonic()

    async def redeliver(self):
        """A message comes again as another event."""
        event = self._latest
        kind = event["header"]["event_type"]
        self.push(self._event(kind, event["event"]) if kind.startswith("im.") else event)

    # What there is

    def add_file(self, prefix, name, content):
        key = f"{prefix}_v3_{next(self._ids)}"
        self.files[key] = name, content
        return key

    def _attach(self, name, content):
        if name.endswith(".png"):
            return "image", {"image_key": self.add_file("img", name, content)}
        return "file", {"file_key": self.add_file("file", name, content), "file_name": name}

    def store(self, author, room, kind, content, parent=None, in_thread=False, age=0):
        """A message, in the shape that the API gives."""
        sender = {"id": author, "sender_type": "user" if author.startswith("ou_") else "app"}
        message = {"message_id": f"om_{next(self._ids)}", "msg_type": kind, "deleted": False}
        message |= {"sender": sender | {"tenant_key": TENANT}, "body": {"content": content}}
        message["chat_id"] = f"oc_with_{room}" if room.startswith("ou_") else room
        message["create_time"] = str(int((time.time() - age) * 1000))
        if parent and in_thread:
            thread_id = parent.setdefault("thread_id", f"omt_{parent['message_id']}")
            root = thread_id.removeprefix("omt_")
            message |= {"thread_id": thread_id, "root_id": root, "parent_id": root}
        elif parent:
            message["parent_id"] = parent["message_id"]
            message["root_id"] = parent.get("root_id", parent["message_id"])
        self.messages[message["message_id"]] = message
        return message

    def announce(self, message, tenant=TENANT):
        same = ("message_id", "chat_id", "create_time", "root_id", "parent_id", "thread_id")
        post = {key: message[key] for key in same if key in message}
        post |= {"message_type": message["msg_type"], "content": message["body"]["content"]}
        post["chat_type"] = "p2p" if message["chat_id"].startswith("oc_with_") else "group"
        post["mentions"] = [m | {"id": {"open_id": m["id"]}} for m in message.get("mentions", ())]
        sender = {"sender_id": {"open_id": message["sender"]["id"]}, "tenant_key": tenant}
        sender["sender_type"] = message["sender"]["sender_type"]
        self._latest = self._event("im.message.receive_v1", {"sender": sender, "message": post})
        self.push(self._latest)

    def _event(self, kind, body):
        header = {"event_id": f"event{next(self._ids)}", "event_type": kind}
        header |= {"app_id": APP_ID, "tenant_key": TENANT, "token": ""}
        return {"schema": "2.0", "header": header, "event": body}

    # The long connection

    def push(self, event):
        frame_id = f"frame{next(self._ids)}"
        self.unacknowledged[frame_id] = event
        self._send_event(frame_id)
        return frame_id

    def send_bytes(self, data):
        for _, outgoing in [*self.sockets.values()][-1:]:
            outgoing.put_nowait(data)

    def _send_event(self, frame_id):
        """A large one comes in pieces, the last of them first."""
        payload = json.dumps(self.unacknowledged[frame_id], ensure_ascii=False).encode()
        starts = range(0, len(payload), PIECE_BYTES)
        for index, start in reversed([*enumerate(starts)]):
            headers = {"type": "event", "message_id": frame_id, "trace_id": "trace"}
            headers |= {"sum": str(len(starts)), "seq": str(index)}
            piece = payload[start : start + PIECE_BYTES]
            self.send_bytes(Frame(DATA, SERVICE, headers, piece, 2**63, 1, {9: b"log"}).encode())

    async def cut(self):
        for request, _ in self.sockets.values():
            if request.transport:
                request.transport.abort()
        self.go_quiet()

    def go_quiet(self):
        """The connections stay open and carry nothing, as after a laptop's sleep."""
        self.sockets = {}

    async def _endpoint(self, request):
        await self.called("endpoint")
        is_known = await request.json() == {"AppID": APP_ID, "AppSecret": self.secret}
        if code := self.endpoint_error if is_known else 1000040345:
            return web.json_response({"code": code, "msg": "refused", "data": {"URL": ""}})
        ticket = f"secret-ticket-{next(self._ids)}"
        self._tickets.add(ticket)
        self.issued.append(ticket)
        query = f"device_id=1&service_id={SERVICE}&ticket={ticket}"
        data = {"URL": f"{self.url.replace('http', 'ws', 1)}/ws/v2?{query}"}
        return web.json_response({"code": 0, "data": data | {"ClientConfig": self._config()}})

    def _config(self):
        retries = {"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30}
        return {"PingInterval": self.ping_seconds, **retries}

    async def _serve_socket(self, request):
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPForbidden(headers={"handshake-status": "403", "handshake-msg": "ticket"})
        self._tickets.remove(request.query["ticket"])
        socket, outgoing = web.WebSocketResponse(), asyncio.Queue()
        self.sockets[socket] = request, outgoing
        for frame_id, event in [*self.unacknowledged.items()]:  # Feishu would take minutes
            if event["header"]["event_type"].startswith("im."):  # a click never comes again
                self._send_event(frame_id)
        await socket.prepare(request)
        writing = asyncio.create_task(_write(socket, outgoing))
        self.connections += 1
        self.changed()
        try:
            async for message in socket:
                if socket in self.sockets:
                    self._take_frame(Frame.decode(message.data), outgoing)
        finally:
            writing.cancel()
            self.sockets.pop(socket, None)
            self.changed()
        return socket

    def _take_frame(self, frame, outgoing):
        if frame.service != SERVICE:
            self.violate("a frame names the wrong service")
        if frame.method == CONTROL:
            config = json.dumps(self._config()).encode()
            outgoing.put_nowait(Frame(CONTROL, SERVICE, {"type": "pong"}, config).encode())
            return
        if (frame.sequence, frame.others) != (2**63, {9: b"log"}) or "biz_rt" not in frame.headers:
            self.violate("an acknowledgement repeats its frame, and adds biz_rt")
        frame_id, result = frame.headers["message_id"], json.loads(frame.payload)
        if result["code"] == 200:
            self.unacknowledged.pop(frame_id, None)
        if frame_id in self._clicked:
            user, card, before, at = self._clicked.pop(frame_id)
            if time.monotonic() - at > self.click_seconds:
                self.violate("a click was answered too late, so its person saw an error")
            if self.messages[card.id]["body"] != before:  # an update before the answer is undone
                self.show(card, before["content"])
            if toast := json.loads(base64.b64decode(result["data"])).get("toast"):
                self.notices.append((user, toast["content"]))
        self.changed()


async def _write(socket, outgoing):
    with suppress(ConnectionError):
        while True:
            await socket.send_bytes(await outgoing.get())
