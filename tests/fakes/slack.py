"""Slack's Web API and Socket Mode on loopback, with their limits."""

import asyncio
import html
import itertools
import json
import mimetypes
import re
import time
from contextlib import suppress

from aiohttp import WSMsgType, web

from tests.fakes.chat import Posted, Sent
from tests.fakes.served import ServedChat, bad_gateway
from tests.fakes.slack_blocks import Invalid, read_message
from tests.fakes.slack_features import FEATURES, SlackFeatures
from tests.tools import ROOT

BOT_TOKEN = "xoxb-fake-slack-bot-token-for-tests"
APP_TOKEN = "xapp-fake-slack-app-token-for-tests"
BOT, TEAM = "U0BOT", "T0TEAM"
NAMES = {"U0SAM": "Sam", "U0ADA": "Ada", "U0BEA": "Bea", "U0STRANGER": "Stranger"}
MANIFEST = json.loads((ROOT / "deploy/slack-manifest.json").read_text())
SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "chat.postEphemeral": "chat:write",
    "conversations.open": "im:write",
    "conversations.history": "channels:history",
    "conversations.replies": "channels:history",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
    "files.info": "files:read",
    "reactions.add": "reactions:write",
    "users.info": "users:read",
    **dict.fromkeys(FEATURES, "chat:write"),
}
WRITES = ("chat.postMessage", "chat.update", "files.completeUploadExternal")
ACK_SECONDS = 3
PAGE = 15  # messages of a thread


class ApiError(Exception):
    def __init__(self, code, status=200, headers=None, **details):
        body = {"ok": False, "error": code, **details}
        self.response = web.json_response(body, status=status, headers=headers)


class FakeSlack(SlackFeatures, ServedChat):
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

    # The Web API

    async def _call(self, request):
        method = request.match_info["method"]
        if request.content_type == "application/json":
            fields = await request.json() if method in FEATURES or "chat." in method else {}
        else:
            fields = {**request.query, **await request.post()}
        self.requests.append((method, fields))
        await self.called(method)
        fault = self.next_fault(fields.get("channel")) if method in WRITES else None
        if fault == "error":
            return bad_gateway(request)
        try:
            self._admit(request, method, fields, fault)
            result = getattr(
                self, "_" + re.sub(r"\.|(?<=[a-z])(?=[A-Z])|(?<=URL)", "_", method).lower()
            )(fields)
        except ApiError as error:
            return error.response
        except Invalid as invalid:
            self.violate(f"{method}: {invalid}")
            return ApiError(invalid.code).response
        if fault == "drop":
            request.transport.abort()
        scopes = {"x-oauth-scopes": ",".join(self.scopes)}
        return web.json_response({"ok": True, **result}, headers=scopes)

    def _admit(self, request, method, fields, fault):
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        known = {*SCOPES, "auth.test", "apps.connections.open"} - self.unknown_methods
        if method not in known:
            raise ApiError("unknown_method", 404)
        if request.headers.get("Authorization") != f"Bearer {token}":
            raise ApiError("invalid_auth")
        if method in SCOPES and SCOPES[method] not in self.scopes:
            raise ApiError("missing_scope", needed=SCOPES[method])
        if fault == "refuse":
            raise ApiError("not_in_channel")
        if method in FEATURES and FEATURES[method] not in self.features:
            raise ApiError("feature_disabled")
        if method == "chat.update" and fields["ts"] in self.streaming:
            raise ApiError("streaming_state_conflict")
        if (
            method in ("chat.appendStream", "chat.stopStream")
            and fields["ts"] not in self.streaming
        ):
            raise ApiError("message_not_in_streaming_state")
        if method in WRITES:
            room = fields.get("channel") or fields["channel_id"]
            quota = ("the workspace", 50, 60) if method == "chat.update" else (room, 20, 20)
            if wait := 1 if fault == "throttle" else self.wait_needed(quota):
                raise ApiError("ratelimited", 429, {"Retry-After": str(wait)})
        if fields.get("blocks") and self.rejects_markup:
            raise ApiError("invalid_blocks")

    def _auth_test(self, fields):
        identity = {"user_id": BOT, "user": "imbridge", "bot_id": "B0BOT", "team_id": TEAM}
        return {**identity, "enterprise_id": self.enterprise}

    def _apps_connections_open(self, fields):
        ticket = f"secret-ticket-{next(self._ids)}"
        self._tickets.add(ticket)
        return {"url": f"{self.url.replace('http', 'ws', 1)}/link?ticket={ticket}"}

    def _chat_post_message(self, fields):
        if len(fields.get("text", "")) > 4000:
            raise Invalid("msg_too_long", "Slack would split this text")
        seen = read_message(fields)
        message = Posted(self._stamp(), fields["channel"], thread=fields.get("thread_ts"), **seen)
        previews = (
            fields.get("unfurl_links") is not False or fields.get("unfurl_media") is not False
        )
        message.unfurls = previews and bool(message.links)
        self._metadata[message.id] = fields.get("metadata")
        self._publish(message, text=fields.get("text", ""))
        return {"channel": message.room, "ts": message.id}

    def _chat_update(self, fields):
        message = self.find(fields["channel"], fields["ts"])
        if not message:
            raise ApiError("message_not_found")
        if len(fields.get("text", "").encode()) > 4000:
            raise Invalid("msg_too_long", "an edit's text holds 4,000 bytes")
        if "blocks" in fields or not message.buttons:  # otherwise the old blocks stay
            vars(message).update(read_message({"parse": "client", **fields}))
        message.edits += 1
        message.first_buttons = message.first_buttons or dict(message.buttons)
        next(m for m in reversed(self._messages) if m["ts"] == message.id)["text"] = fields["text"]
        self.changed()
        return {"channel": message.room, "ts": message.id}

    def _chat_post_ephemeral(self, fields):
        seen = read_message(fields)
        if seen["pings"] or "channel" not in fields:
            raise Invalid("invalid_arguments", "a notice needs a channel, and pings nobody")
        self.notices.append((fields["user"], seen["text"]))
        self.changed()
        return {"message_ts": self._stamp()}

    def _reactions_add(self, fields):
        if fields["timestamp"] in self.seen:
            raise ApiError("already_reacted")
        self.seen.append(fields["timestamp"])
        self.changed()
        return {}

    def _users_info(self, fields):
        name = NAMES.get(fields["user"], f"User {fields['user']}")
        return {"user": {"id": fields["user"], "profile": {"display_name": "", "real_name": name}}}

    def _conversations_open(self, fields):
        return {"channel": {"id": f"D{fields['users']}"}}

    def _conversations_replies(self, fields):
        thread = [m for m in self._messages if fields["ts"] in (m["ts"], m.get("thread_ts"))]
        if not thread:
            raise ApiError("thread_not_found")
        oldest, latest = fields.get("oldest", "0"), fields.get("latest", "9")
        replies = [m for m in thread[1:] if oldest < m["ts"] < latest]
        start = int(fields.get("cursor", 0))
        cursor = str(start + PAGE) if len(replies) > start + PAGE else ""
        page = [thread[0], *replies[start : start + PAGE]]
        return {
            "messages": self._listed(page, fields),
            "response_metadata": {"next_cursor": cursor},
        }

    def _conversations_history(self, fields):
        here = (m for m in self._messages if m["channel"] == fields["channel"])
        page = [m for m in here if not m.get("thread_ts") and m["ts"] > fields.get("oldest", "0")]
        return {"messages": self._listed(page[::-1], fields)}

    def _listed(self, messages, fields):
        if fields.get("include_all_metadata") != "true":
            return messages
        return [{**m, "metadata": self._metadata.get(m["ts"])} for m in messages]

    def _files_info(self, fields):
        if fields["file"] not in self._files:
            raise ApiError("file_not_found")
        return {"file": self._attach(*self._files[fields["file"]])}

    def _files_get_upload_url_external(self, fields):
        if not int(fields["length"]):
            raise Invalid("invalid_arguments", "a file must not be empty")
        file_id = self._attach(fields["filename"], b"")["id"]
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    def _files_complete_upload_external(self, fields):
        [file] = json.loads(fields["files"])
        name, content = self._files[file["id"]]
        message = Posted(self._stamp(), fields["channel_id"], name, fields.get("thread_ts"))
        message.file = content
        message.is_picture = (mimetypes.guess_type(name)[0] or "").startswith("image/")
        self._publish(message, subtype="file_share", text="", files=[{**file, "name": name}])
        return {"files": [file]}

    def _publish(self, message, **fields):
        """The bot gets its own messages as events too."""
        event = {"type": "message", "channel": message.room, "ts": message.id, **fields}
        event.update(user=BOT, bot_id="B0BOT", thread_ts=message.thread)
        self._messages.append(event)
        self.enqueue("events_api", {"type": "event_callback", "team_id": TEAM, "event": event})
        self.keep(message)

    async def _take_file(self, request):
        file_id = request.match_info["id"]
        self._files[file_id] = self._files[file_id][0], await request.read()
        return web.Response(text="OK")

    async def _serve_file(self, request):
        signed_in = request.headers.get("Authorization") == f"Bearer {BOT_TOKEN}"
        if not (signed_in and "files:read" in self.scopes):
            raise web.HTTPFound("/sign-in")
        return web.Response(body=self._files[request.match_info["id"]][1])

    async def _serve_sign_in(self, request):
        return web.Response(text="<html>Sign in</html>", content_type="text/html")
