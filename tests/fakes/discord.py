"""Discord on loopback: one server with its channels, and what people do there."""

import mimetypes
import re
import time
from datetime import UTC, datetime
from itertools import count

from aiohttp import web

from tests.fakes.chat import Sent
from tests.fakes.discord_api import (
    BOT,
    BOT_ROLE,
    DIRECT,
    GUILD,
    NAMES,
    PERMISSIONS,
    TEXT,
    THREAD,
    TOKEN,
    DiscordApi,
    user_object,
)
from tests.fakes.discord_gateway import DiscordGateway
from tests.fakes.served import ServedChat

EPOCH = 1_420_070_400


class FakeDiscord(DiscordApi, DiscordGateway, ServedChat):
    name = "discord"
    room, other_room = "200000001", "200000002"
    sender, approver, second_approver, stranger = NAMES

    def __init__(self):
        super().__init__()
        self.token = TOKEN
        self.permissions = set(PERMISSIONS)
        self.content_intent = True
        self.application = {}  # fields that differ
        self.is_in_a_server = True
        self.heartbeat_ms = 41_250
        self.click_seconds = 30  # Discord's 3 would fail on a busy machine
        self.can_resume = True
        self.sessions_left = 1000
        self.sessions, self.sockets = {}, {}
        self.identified_at, self.heartbeats = [], []
        self.answered_clicks = set()
        self.channels, self.messages = {}, {}
        self._ids = count(1)
        self._clicks, self._nonces, self._files = {}, {}, {}
        self._latest = None
        for room in (self.room, self.other_room):
            self.new_channel(room, TEXT)

    def routes(self):
        return [
            *self.api_routes(),
            web.get("/{path:gateway|resume}", self._serve_socket),
            web.get("/{path:gateway|resume}/", self._serve_socket),
            web.get("/attachments/{id}", self._serve_file),
        ]

    async def __aexit__(self, *error):
        await self.cut()
        await super().__aexit__(*error)

    def settings(self):
        return {
            "api_url": self.url,
            "token": TOKEN,
            "senders": [self.sender],
            "approvers": [self.approver, self.second_approver],
        }

    # What people do

    def user(self, number):
        return f"31{number:07}"

    async def say(self, user, text, *, room=None, follows=None, file=None, age=0, **fields):
        """Write exactly this. `fields` add to the message or replace."""
        room = room or (follows.room if follows else self.room)
        thread = follows and follows.thread
        if thread and thread not in self.channels:
            self.new_thread(room, thread, "A thread")
        if follows and (not thread or self.find(room, follows.id)):
            fields = self.reply_fields(self.messages[follows.id]) | fields
        if file:
            fields["attachments"] = [self.attach(*file)]
        message = self.publish(user, thread or room, id=self.new_id(age), content=text, **fields)
        starts_one = self.channels[room]["type"] == TEXT and not follows
        return Sent(message["id"], room, thread or (message["id"] if starts_one else None))

    async def mention(self, user, text, **options):
        return await self.say(user, f"<@{BOT}> {text}".rstrip(), **options)

    async def direct(self, user, text, **options):
        return await self.say(user, text, room=self.direct_channel(user)["id"], **options)

    async def voice(self, user, content):
        return await self.direct(user, "", file=("voice-message.ogg", content), flags=1 << 13)

    async def edit(self, user, sent, text):
        """Rewrite a message so that it mentions the bot."""
        message = self.messages[sent.id]
        message.update(content=f"<@{BOT}> {text}", edited_timestamp=now())
        self.dispatch("MESSAGE_UPDATE", self._as_event(message))

    async def click(self, user, card, label):
        click_id, channel = self.new_id(), self.channels[self.messages[card.id]["channel_id"]]
        self._clicks[click_id] = user, f"secret-click-token-{click_id}", time.monotonic()
        click = {"id": click_id, "token": self._clicks[click_id][1], "type": 3, "version": 1}
        click |= {"application_id": BOT, "channel_id": channel["id"], "channel": channel}
        click |= {"message": self.messages[card.id], "attachment_size_limit": 10 * 2**20}
        click["data"] = {"component_type": 2, "custom_id": card.first_buttons[label]}
        if channel["type"] == DIRECT:
            click["user"] = user_object(user)
        else:
            member = {"user": user_object(user), "roles": [], "flags": 0}
            click |= {"guild_id": GUILD, "member": member}
        self._latest = "INTERACTION_CREATE", click
        await self.redeliver()

    async def redeliver(self):
        self.dispatch(*self._latest)

    # What there is

    def new_id(self, age=0):
        return str(int((time.time() - age - EPOCH) * 1000) << 22 | next(self._ids))

    def new_channel(self, channel_id, kind, **fields):
        channel = {"id": channel_id, "type": kind, "guild_id": GUILD, "name": "team", "position": 0}
        self.channels[channel_id] = channel | {"parent_id": "200000000"} | fields
        return self.channels[channel_id]

    def new_thread(self, room, thread_id, name):
        metadata = {"archived": False, "auto_archive_duration": 1440, "archive_timestamp": now()}
        counts = {"message_count": 0, "member_count": 1, "owner_id": BOT}
        return self.new_channel(
            thread_id, THREAD, parent_id=room, name=name, thread_metadata=metadata, **counts
        )

    def direct_channel(self, user):
        channel = {"id": f"4{user}", "type": DIRECT, "recipients": [user_object(user)]}
        return self.channels.setdefault(channel["id"], channel)

    def room_of(self, channel_id):
        channel = self.channels.get(channel_id, {})
        return channel["parent_id"] if channel.get("type") == THREAD else channel_id

    def roles(self):
        own = {"id": BOT_ROLE, "name": "imbridge", "tags": {"bot_id": BOT}}
        return [{"id": GUILD, "name": "@everyone"}, own]

    def attach(self, name, content):
        file_id = self.new_id()
        self._files[file_id] = content
        address = f"{self.url}/attachments/{file_id}"
        file = {"id": file_id, "filename": name, "size": len(content), "proxy_url": address}
        return file | {"url": f"{address}?ex=past", "content_type": mimetypes.guess_type(name)[0]}

    def reply_fields(self, earlier):
        reference = {"message_id": earlier["id"], "channel_id": earlier["channel_id"]}
        quoted = {key: value for key, value in earlier.items() if key != "referenced_message"}
        return {"type": 19, "message_reference": reference, "referenced_message": quoted}

    def publish(self, author, channel_id, /, **fields):
        """The bot gets its own messages as events too."""
        content = fields.get("content", "")
        message = {"channel_id": channel_id, "author": user_object(author), "type": 0}
        message |= {"content": "", "timestamp": now(), "edited_timestamp": None}
        message |= {"tts": False, "pinned": False, "mention_everyone": False}
        message |= {"attachments": [], "embeds": []}
        message["mentions"] = [*map(user_object, re.findall(r"<@!?(\d+)>", content))]
        message["mention_roles"] = re.findall(r"<@&(\d+)>", content)
        message = self.messages[fields["id"]] = message | fields
        event = "MESSAGE_CREATE", self._as_event(message)
        self._latest = self._latest if author == BOT else event
        self.dispatch(*event)
        return message

    def _as_event(self, message):
        """`channel_type` is optional, so every other event lacks it."""
        channel = self.channels[message["channel_id"]]
        extras = {"channel_type": channel["type"]} if len(self.messages) % 2 else {}
        return message | extras | ({} if channel["type"] == DIRECT else {"guild_id": GUILD})

    def as_seen(self, message):
        """From the API, with addresses that have not expired."""

        def fresh(body):
            files = body.get("attachments", ())
            renewed = [file | {"url": file["url"].replace("past", "soon")} for file in files]
            return body | {"attachments": renewed}

        forwards = [{"message": fresh(s["message"])} for s in message.get("message_snapshots", ())]
        message = fresh(message) | {"message_snapshots": forwards}
        return message if self.content_intent else self.without_content(message)

    def without_content(self, message):
        is_direct = self.channels[message["channel_id"]]["type"] == DIRECT
        if is_direct or BOT in (message["author"]["id"], *(u["id"] for u in message["mentions"])):
            return message
        return message | {"content": "", "attachments": [], "embeds": [], "components": []}

    async def _serve_file(self, request):
        if "Authorization" in request.headers:
            self.violate("the token was sent to the file store")
        if request.query.get("ex") != "soon":
            raise web.HTTPNotFound
        return web.Response(body=self._files[request.match_info["id"]])


def now():
    return datetime.now(UTC).isoformat()
