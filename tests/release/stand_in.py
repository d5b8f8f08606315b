"""The platform that the pinned chat adapter talks to. Each new mention starts a thread."""

import time
from uuid import uuid4

from aiohttp import web

from tests.fakes.chat import Posted, Sent
from tests.fakes.served import ServedChat, bad_gateway

_PASSWORD = "made-up-password"


class PinnedPlatform(ServedChat):
    name = "pinned"
    room, other_room = "team", "other"
    sender, approver, second_approver, stranger = "sam", "ada", "bea", "stranger"

    def __init__(self):
        super().__init__()
        self.positions = []  # from which the bot asked for events
        self._events = []

    def routes(self):
        return [web.post("/{method}", self._call)]

    def settings(self):
        return {
            "api_url": self.url,
            "password": _PASSWORD,
            "senders": [self.sender],
            "approvers": [self.approver, self.second_approver],
        }

    def user(self, number):
        return f"person{number}"

    async def mention(self, user, text, *, room=None, follows=None):
        name = uuid4().hex
        sent = Sent(name, room or self.room, follows.thread if follows else name)
        self._push(**vars(sent), user=user, text=text, at=time.time())
        return sent

    async def click(self, user, card, label):
        self._push(id=uuid4().hex, user=user, token=card.first_buttons[label], card=card.id)

    async def direct(self, user, text):
        raise NotImplementedError

    async def redeliver(self):
        raise NotImplementedError

    async def cut(self):
        raise NotImplementedError

    async def reply_to(self, user, text, follows=None):
        """The bot's next message in that thread, or in a new one."""
        earlier = len(self.posted)
        thread = (await self.mention(user, text, follows=follows)).thread
        return await self.until(
            lambda: next((m for m in self.posted[earlier:] if m.thread == thread), None)
        )

    def _push(self, **event):
        self._events.append(event)
        self.changed()

    async def _call(self, request):
        method, fields = request.match_info["method"], await request.json()
        if fields["password"] != _PASSWORD:
            raise web.HTTPUnauthorized
        if method == "next":
            return web.json_response(await self._event_after(fields["after"]))
        if method == "notice":
            self.notices.append((fields["user"], fields["text"]))
            self.changed()
        elif method != "open":
            if self.next_fault(fields["room"]):
                return bad_gateway(request)
            return web.json_response(self._show(fields))
        return web.json_response("pinned-bot")

    async def _event_after(self, position):
        self.positions.append(position)
        known = [event["id"] for event in self._events]
        index = known.index(position) + 1 if position in known else 0
        while len(self._events) <= index:
            await self._change.wait()
        return self._events[index]

    def _show(self, fields):
        """A revision of a message from an earlier run shows up as that message."""
        name, room = fields.get("id", uuid4().hex), fields["room"]
        if message := self.find(room, name):
            message.text, message.buttons = fields["text"], fields["buttons"]
            self.changed()
        else:
            self.keep(Posted(name, room, fields["text"], fields["thread"], None, fields["buttons"]))
        return name
