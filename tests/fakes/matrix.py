"""People on a real Synapse. Each `SynapseChat` has a bot and rooms of its own."""

import asyncio
import html
import mimetypes
import time
from urllib.parse import quote
from uuid import uuid4

from tests.fakes.chat import Sent
from tests.fakes.matrix_proxy import SynapseProxy
from tests.fakes.matrix_server import DOMAIN

BOT_NAME = "Demo Bot"
ENCRYPTION = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


class SynapseChat(SynapseProxy):
    """The bot starts as a member of `room` and `other_room`. People join when they first act.

    What is said before the bot's very first poll is history to it: wait for `connections`.
    """

    name = "matrix"
    sender = f"@sender:{DOMAIN}"
    approver = f"@approver:{DOMAIN}"
    second_approver = f"@second:{DOMAIN}"
    stranger = f"@stranger:{DOMAIN}"

    async def __aenter__(self):
        await super().__aenter__()
        self._present = set()  # (person, room)
        self._clicks = {}
        self._arriving = asyncio.Lock()
        try:
            name = f"bot{uuid4().hex[:8]}"
            self.bot = f"@{name}:{DOMAIN}"
            self.token = await asyncio.to_thread(self.server.register, name, display_name=BOT_NAME)
            self.room, self.other_room = await self._group("Team"), await self._group("Other")
        except BaseException:
            await self.__aexit__()
            raise
        return self

    def settings(self):
        return {
            "api_url": self.url,
            "access_token": self.token,
            "senders": [self.sender],
            "approvers": [self.approver, self.second_approver],
        }

    def user(self, number):
        return f"@person{number}:{DOMAIN}"

    async def mention(self, user, text, *, room=None, follows=None, file=None, age=0):
        pill = f'<a href="https://matrix.to/#/{self.bot}">{BOT_NAME}</a>'
        content = {
            "body": f"{BOT_NAME}: {text}",
            "format": "org.matrix.custom.html",
            "formatted_body": f"{pill}: {html.escape(text)}",
            "m.mentions": {"user_ids": [self.bot]},
        }
        content |= await self.attached(user, file)
        return await self.say(user, content, room=room, follows=follows, age=age)

    async def direct(self, user, text, *, file=None):
        """The first one comes with an invitation, which the bot may leave unanswered."""
        if user not in self.direct_rooms:
            self.direct_rooms[user] = await self.new_room(user, invite=[self.bot], is_direct=True)
        content = {"body": text or (file[0] if file else ""), "m.mentions": {}}
        content |= await self.attached(user, file)
        return await self.say(user, content, room=self.direct_rooms[user])

    async def edit(self, user, sent, text):
        """Rewrite a message so that it mentions the bot."""
        content = {
            "body": f"* {self.bot} {text}",
            "m.new_content": {"msgtype": "m.text", "body": f"{self.bot} {text}"},
            "m.relates_to": {"rel_type": "m.replace", "event_id": sent.id},
        }
        await self.say(user, content, room=sent.room)

    async def click(self, user, card, label):
        await self.react(user, card, (card.first_buttons | card.buttons)[label])

    async def redeliver(self):
        user, sent = self._latest
        self.repeat(sent.room, await self.call(user, "GET", "rooms", sent.room, "event", sent.id))

    async def say(self, user, content, *, room=None, follows=None, kind="m.room.message", age=0):
        """Send text or any content. `follows` is replied to, in its thread if it is in one."""
        if isinstance(content, str):
            content = {"body": content, "m.mentions": {}}
        if kind == "m.room.message":
            content = {"msgtype": "m.text", **content}
        if follows:
            thread = {"rel_type": "m.thread", "event_id": follows.thread} if follows.thread else {}
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": follows.id}, **thread}
        room = room or (follows.room if follows else self.room)
        await self.join(user, room)
        path = "rooms", room, "send", kind, uuid4().hex
        when = {"ts": int(1000 * (time.time() - age))} if age else {}
        answer = await self.call(user, "PUT", *path, body=content, **when)
        relation = content.get("m.relates_to")
        threaded = isinstance(relation, dict) and relation.get("rel_type") == "m.thread"
        sent = Sent(answer["event_id"], room, relation["event_id"] if threaded else None)
        self._latest = user, sent
        return sent

    async def react(self, user, message, key):
        """To react the same way again, a person first takes the reaction back."""
        if earlier := self._clicks.get((user, message.id, key)):
            await self.call(user, "PUT", "rooms", message.room, "redact", earlier.id, uuid4().hex)
        content = {"m.relates_to": {"rel_type": "m.annotation", "event_id": message.id, "key": key}}
        sent = await self.say(user, content, room=message.room, kind="m.reaction")
        self._clicks[user, message.id, key] = sent

    async def attached(self, user, file):
        if not file:
            return {}
        name, data = file
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        await self._register(user)
        stored = await self._request(user, "POST", "/_matrix/media/v3/upload", data=data)
        return {
            "msgtype": "m.image" if media_type.startswith("image/") else "m.file",
            "filename": name,
            "url": stored["content_uri"],
            "info": {"mimetype": media_type, "size": len(data)},
        }

    async def new_room(self, user, **options):
        room = (await self.call(user, "POST", "createRoom", body=options))["room_id"]
        self._present.add((user, room))
        return room

    async def invite(self, user, room, guest):
        await self._register(guest)
        await self.call(user, "POST", "rooms", room, "invite", body={"user_id": guest})

    async def join(self, user, room):
        if (user, room) not in self._present:
            await self.call(user, "POST", "join", room)
            self._present.add((user, room))

    async def call(self, user, method, *path, body=None, **query):
        """Use the client-server API as that person, or as the bot, past the proxy."""
        await self._register(user)
        address = "/_matrix/client/v3/" + "/".join(quote(part, safe="") for part in path)
        body = None if method == "GET" else body or {}
        return await self._request(user, method, address, query, json=body)

    async def _group(self, name):
        room = await self.new_room(self.sender, name=name, preset="public_chat")
        await self.join(self.bot, room)
        return room

    async def _register(self, user):
        async with self._arriving:
            if user != self.bot and user not in self.server.people:
                account = {
                    "type": "m.login.application_service",
                    "username": user[1:].partition(":")[0],
                    "inhibit_login": True,
                }
                await self._request(None, "POST", "/_matrix/client/v3/register", json=account)
                self.server.people.add(user)

    async def _request(self, user, method, path, query=(), **body):
        token = self.token if user == self.bot else self.server.people_token
        acting = {} if user in (None, self.bot) else {"user_id": user}
        async with self.http.request(
            method,
            self.server.url + path,
            params={**dict(query), **acting},
            headers={"Authorization": f"Bearer {token}"},
            **body,
        ) as response:
            assert response.ok, await response.text()
            return await response.json()
