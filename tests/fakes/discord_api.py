"""The part of the Discord stand-in that the bot calls: the HTTP API, with its limits."""

import json
import re
import time

from aiohttp import web

from tests.fakes.chat import Posted
from tests.fakes.discord_markdown import read_markdown
from tests.fakes.served import bad_gateway

TOKEN = "fake-discord-bot-token.for-tests"
BOT, BOT_ROLE, GUILD = "900000001", "900000002", "100000001"
NAMES = {"300000001": "Sam", "300000002": "Ada", "300000003": "Bea", "300000009": "Stranger"}
PERMISSIONS = {
    "Add Reactions": 1 << 6,
    "View Channels": 1 << 10,
    "Send Messages": 1 << 11,
    "Attach Files": 1 << 15,
    "Read Message History": 1 << 16,
    "Create Public Threads": 1 << 35,
    "Send Messages in Threads": 1 << 38,
}
TEXT, DIRECT, VOICE, THREAD, FORUM = 0, 1, 2, 11, 15
PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
MESSAGES = "/channels/{channel}/messages"


class ApiError(Exception):
    def __init__(self, status, code, message, headers=None, **details):
        self.response = as_json({"code": code, "message": message, **details}, status, headers)


class Invalid(Exception):
    """A request that no correct client sends."""


def as_json(body, status=200, headers=None):
    """Discord names no charset, and discord.py relies on that."""
    headers = {"Content-Type": "application/json", "Via": "1.1 google", **(headers or {})}
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


def user_object(user_id):
    name = "imbridge" if user_id == BOT else NAMES.get(user_id, f"User {user_id}")
    user = {"id": user_id, "username": name.lower(), "discriminator": "0", "avatar": None}
    return user | ({"bot": True, "global_name": None} if user_id == BOT else {"global_name": name})


def require(condition, what):
    if not condition:
        raise Invalid(what)


def length(text):
    return len(text.encode("utf-16-le")) // 2


class DiscordApi:
    """It works on the state of `FakeDiscord`."""

    def api_routes(self):
        table = {
            "GET /users/@me": lambda: user_object(BOT),
            "GET /applications/@me": self._application,
            "GET /oauth2/applications/@me": self._application,
            "GET /users/@me/guilds": self._guilds,
            "GET /guilds/{guild}/roles": lambda guild: self.roles(),
            "GET /gateway/bot": self._gateway,
            "POST /users/@me/channels": lambda body: self.direct_channel(body["recipient_id"]),
            "GET /channels/{channel}": self._channel,
            "PATCH /channels/{channel}": self._edit_channel,
            f"GET {MESSAGES}": self._history,
            f"POST {MESSAGES}": self._post,
            f"GET {MESSAGES}/{{message}}": self._message,
            f"PATCH {MESSAGES}/{{message}}": self._edit,
            f"POST {MESSAGES}/{{message}}/threads": self._start_thread,
            f"PUT {MESSAGES}/{{message}}/reactions/{{emoji}}/@me": self._react,
            "POST /interactions/{click}/{token}/callback": self._callback,
        }
        return [
            web.route(name.split()[0], f"/api/v10{name.split()[1]}", self._handler(name, act))
            for name, act in table.items()
        ]

    def _handler(self, name, act):
        async def handle(request):
            arguments = dict(request.match_info)
            if request.method in ("POST", "PATCH"):
                arguments["body"] = await self._body(request)
            if act in (self._history, self._callback):
                arguments["query"] = request.query
            await self.called(name)
            writes = name in (f"POST {MESSAGES}", f"PATCH {MESSAGES}/{{message}}")
            fault = self.next_fault(self.room_of(arguments["channel"])) if writes else None
            if fault == "error":
                return bad_gateway(request)
            try:
                headers = self._admit(request, name, fault, writes)
                result = act(**arguments)
            except ApiError as error:
                return error.response
            except Invalid as invalid:
                self.violate(f"{name}: {invalid}")
                return ApiError(400, 50035, "Invalid Form Body").response
            if fault == "drop":
                request.transport.abort()
            return web.Response(status=204) if result is None else as_json(result, 200, headers)

        return handle

    async def _body(self, request):
        if request.content_type != "multipart/form-data":
            return await request.json()
        form = await request.post()
        body, file = json.loads(form["payload_json"]), form["files[0]"]
        name = body.get("attachments", [{}])[0].get("filename", file.filename)
        return body | {"file": (name, file.file.read())}

    def _admit(self, request, name, fault, writes):
        if "callback" in name:  # its address is its credential, and it is outside the quotas
            return {}
        if not request.headers.get("User-Agent", "").startswith("DiscordBot ("):
            raise ApiError(403, 40333, "internal network error")
        if request.headers.get("Authorization") != f"Bot {self.token}":
            raise ApiError(401, 0, "401: Unauthorized")
        if fault == "refuse":
            raise ApiError(403, 50001, "Missing Access")
        bucket = f"{name} in {request.match_info.get('channel')}"
        quotas = [("the bot", 50, 1), *[(bucket, 5, 5)] * writes]
        if wait := 1 if fault == "throttle" else self.wait_needed(*quotas):
            headers = {"Retry-After": str(wait)}
            raise ApiError(429, 0, "You are being rate limited.", headers, retry_after=wait)
        if not (writes and self.rate_limits):
            return {}
        times = self._sent_at[bucket]
        return {
            "X-RateLimit-Limit": "5",
            "X-RateLimit-Remaining": str(5 - len(times)),
            "X-RateLimit-Reset-After": f"{times[0] + 5 - time.monotonic():.3f}",
        }

    def _needs(self, permission, channel, code=50013):
        if channel["type"] != DIRECT and permission not in self.permissions:
            raise ApiError(403, code, "Missing Permissions")

    def _application(self):
        return {
            "id": BOT,
            "name": "imbridge",
            "description": "",
            "icon": None,
            "verify_key": "",
            "owner": user_object(self.approver),
            "flags": self.content_intent << 19,
            "bot_public": False,
            "bot_require_code_grant": False,
            "interactions_endpoint_url": None,
            **self.application,
        }

    def _guilds(self):
        granted = sum(PERMISSIONS[name] for name in self.permissions)
        return [{"id": GUILD, "name": "Shop", "permissions": str(granted)}] * self.is_in_a_server

    def _gateway(self):
        limit = {"total": 1000, "remaining": self.sessions_left, "max_concurrency": 1}
        limit["reset_after"] = 3_600_000
        return {"url": self.socket_url("gateway"), "shards": 1, "session_start_limit": limit}

    def _channel(self, channel):
        if channel not in self.channels:
            raise ApiError(404, 10003, "Unknown Channel")
        return self.channels[channel]

    def _edit_channel(self, channel, body):
        self._channel(channel)["thread_metadata"]["archived"] = body["archived"]
        return self.channels[channel]

    def _own_message(self, channel, message):
        self._channel(channel)
        if self.messages.get(message, {}).get("channel_id") != channel:
            raise ApiError(404, 10008, "Unknown Message")
        return self.messages[message]

    def _message(self, channel, message):
        self._needs("Read Message History", self._channel(channel), 50001)
        return self.as_seen(self._own_message(channel, message))

    def _history(self, channel, query):
        limit = int(query.get("limit", 50))
        require(1 <= limit <= 100, "a page holds 100 messages")
        require(not ("after" in query and "before" in query), "give one of after and before")
        if (
            self._channel(channel)["type"] != DIRECT
            and "Read Message History" not in self.permissions
        ):
            return []
        after, before = int(query.get("after", 0)), int(query.get("before", 2**64))
        here = (m for m in self.messages.values() if m["channel_id"] == channel)
        found = sorted(
            (m for m in here if after < int(m["id"]) < before), key=lambda m: int(m["id"])
        )
        page = found[:limit] if "after" in query else found[-limit:]
        return [self.as_seen(message) for message in reversed(page)]

    def _start_thread(self, channel, message, body):
        self._own_message(channel, message)
        self._needs("Create Public Threads", self.channels[channel])
        require(1 <= length(body["name"]) <= 100, "a thread's name has 1 to 100 characters")
        if self.channels[channel]["type"] != TEXT:
            raise ApiError(400, 50024, "Cannot execute action on this channel type")
        if message in self.channels:
            raise ApiError(400, 160004, "A thread has already been created for this message")
        return self.new_thread(channel, message, body["name"])

    def _post(self, channel, body):
        where = self._channel(channel)
        in_thread = where["type"] == THREAD
        self._needs("Send Messages in Threads" if in_thread else "Send Messages", where)
        nonce = str(body.get("nonce", ""))
        require(len(nonce) <= 25, "a nonce holds 25 characters")
        if body.get("enforce_nonce") and nonce in self._nonces:
            return self._nonces[nonce]
        room, thread = self.room_of(channel), channel if in_thread else None
        posted = Posted(self.new_id(), room, thread=thread, **_read(body))
        fields = {key: body[key] for key in ("content", "components", "flags") if body.get(key)}
        if reference := body.get("message_reference"):
            self._needs("Read Message History", where, 160002)
            earlier = self.messages.get(str(reference["message_id"]))
            require(not earlier or earlier["channel_id"] == channel, "a reply is in its channel")
            require(earlier or reference.get("fail_if_not_exists") is False, "unknown message")
            posted.reply_to = earlier and earlier["id"]
            fields |= self.reply_fields(earlier) if earlier else {}
        if "file" in body:
            self._needs("Attach Files", where)
            posted.text, posted.file = body["file"]
            require(len(posted.file) <= 10 * 2**20, "a file holds 10 MiB")
            posted.is_picture = posted.text.lower().endswith(PICTURES)
            fields["attachments"] = [self.attach(*body["file"])]
        require((body.get("content") or "").strip() or "file" in body, "a message cannot be empty")
        if in_thread:
            where["thread_metadata"]["archived"] = False
        self._nonces[nonce] = self.publish(BOT, channel, id=posted.id, **fields)
        self.keep(posted)
        return self._nonces[nonce]

    def _edit(self, channel, message, body):
        stored = self._own_message(channel, message)
        if self.channels[channel].get("thread_metadata", {}).get("archived"):
            raise ApiError(400, 50083, "Thread is archived")
        if not (posted := self.find(self.room_of(channel), message)):
            raise ApiError(404, 10008, "Unknown Message")
        stored |= {key: body[key] for key in ("content", "components", "flags") if key in body}
        vars(posted).update(_read(stored | {"allowed_mentions": body.get("allowed_mentions")}))
        posted.edits += 1
        self.changed()
        return stored

    def _react(self, channel, message, emoji):
        self._own_message(channel, message)
        self._needs("Add Reactions", self.channels[channel])
        self.seen.append(message)
        self.changed()

    def _callback(self, click, token, body, query):
        user, known_token, at = self._clicks.get(click, (None, None, 0))
        if click in self.answered_clicks:
            raise ApiError(400, 40060, "Interaction has already been acknowledged.")
        if token != known_token or time.monotonic() - at > self.click_seconds:
            raise ApiError(404, 10062, "Unknown interaction")
        require(body["type"] in (4, 6), "the card is left to an ordinary edit")
        if body["type"] == 4:
            seen = _read(body["data"])
            require(body["data"]["flags"] & 64 and not seen["pings"], "a notice is private")
            self.notices.append((user, seen["text"]))
        self.answered_clicks.add(click)
        self.changed()
        return {"interaction": {"id": click, "type": 3}} if query.get("with_response") else None


def _read(body):
    """What people see of a message, and whom it notifies."""
    content, rows = body.get("content") or "", body.get("components") or []
    require(length(content) <= 2000, "content holds 2,000 characters")
    require(len(rows) <= 5 and all(len(r["components"]) <= 5 for r in rows), "5 rows of 5 buttons")
    buttons = [button for row in rows for button in row["components"]]
    require(all(1 <= length(b["label"]) <= 80 for b in buttons), "a label holds 80 characters")
    ids = {b["custom_id"] for b in buttons if len(b["custom_id"]) <= 100}
    require(len(ids) == len(buttons), "each button has a custom_id of its own, of 100 characters")

    # Neither code nor a backslash is relied on to stop a ping.
    allowed = body.get("allowed_mentions") or {"parse": ["users", "roles", "everyone"]}
    users = re.findall(r"<@!?(\d+)>", content)
    pings = [u for u in users if "users" in allowed["parse"] or u in allowed.get("users", ())]
    pings += re.findall(r"<@&(\d+)>", content) * ("roles" in allowed["parse"])
    pings += re.findall("@everyone|@here", content) * ("everyone" in allowed["parse"])
    text, links = read_markdown(content.strip())
    return {
        "text": text,
        "links": links,
        "pings": pings,
        "unfurls": bool(links) and not body.get("flags", 0) & 4,
        "buttons": {button["label"]: button["custom_id"] for button in buttons},
    }
