"""Telegram on loopback: what people do, as updates for the bot."""

import itertools
import mimetypes
import time

from aiohttp import web

from tests.fakes.chat import Sent
from tests.fakes.served import ServedChat
from tests.fakes.telegram_api import BOT, NAMES, TOKEN, TelegramApi, detect


class FakeTelegram(TelegramApi, ServedChat):
    name = "telegram"
    token = TOKEN  # setting another revokes this one
    room, other_room = "-1001000000001", "-1001000000002"
    sender, approver, second_approver, stranger = NAMES

    def __init__(self):
        super().__init__()
        self.privacy_mode = False
        self.has_drafts = False
        self.drafts = []  # every version of each, as a `Posted` with the draft's id
        self.menu = {}
        self.rejects_photos = False
        self.webhook = ""
        self.upgraded = {}  # the new id of each group that became a supergroup
        self.allowed_updates = ["message"]  # as an earlier program left it
        self.unconfirmed = []
        self.fetched = 0  # updates handed out, repeats too
        self.answered = []  # ids of the clicks that the bot answered
        self.entities = {}  # of the bot's messages, by id
        self.update_ids = itertools.count(500)
        self._ids = itertools.count(1)
        self._wire = {}  # (room, id) -> any message, as the API shows it
        self._files = {}
        self._clickers = {}
        self._latest = None
        self._repeats = []
        self._poll = None  # the request that is waiting
        self._polling = self._cut_next_poll = False

    def routes(self):
        return [
            web.route("*", "/bot{token}/{method}", self._call),
            web.get("/file/bot{token}/documents/{id}", self._serve_file),
        ]

    def settings(self):
        return {
            "api_url": self.url,
            "token": TOKEN,
            "senders": [self.sender],
            "approvers": [self.approver, self.second_approver],
        }

    # What people do

    def user(self, number):
        return str(20000 + number)

    def account(self, user):
        return {"id": int(user), "is_bot": False, "first_name": NAMES.get(user, f"User {user}")}

    def compose(self, user, text, *, room=None, follows=None, file=None, age=0, **fields):
        """A message as the API shows it. `fields` add to it or replace."""
        room = room or (follows.room if follows else self.room)
        message = self._envelope(room, self.account(user), follows and follows.thread)
        message["date"] -= int(age)
        if follows and (earlier := self._wire.get((room, follows.id))):
            message["reply_to_message"] = {
                key: value for key, value in earlier.items() if key != "reply_to_message"
            }
        if file:
            message.update(self._attach(*file))
        if text:
            keys = ("caption", "caption_entities") if file else ("text", "entities")
            message.update(zip(keys, (text, detect(text)), strict=True))
        message.update(fields)
        self._wire[room, str(message["message_id"])] = message
        return message

    async def say(self, user, text, **options):
        """Write in a group, exactly this."""
        message = self.compose(user, text, **options)
        self.push(message=message)
        topic = message.get("is_topic_message") and str(message["message_thread_id"])
        return Sent(str(message["message_id"]), str(message["chat"]["id"]), topic or None)

    async def mention(self, user, text, **options):
        return await self.say(user, f"@{BOT['username']} {text}".rstrip(), **options)

    async def direct(self, user, text, **options):
        return await self.say(user, text, room=user, **options)

    async def edit(self, user, sent, text):
        """Rewrite a message so that it mentions the bot."""
        text, message = f"@{BOT['username']} {text}", self._wire[sent.room, sent.id]
        message = {**message, "text": text, "entities": detect(text), "edit_date": int(time.time())}
        self.push(edited_message=message)

    def upgrade(self, room, new_room, *, announced=True):
        """Make a group a supergroup."""
        self.upgraded[room] = new_room
        if announced:
            person = self.account(self.approver)
            self.push(message=self._envelope(room, person) | {"migrate_to_chat_id": int(new_room)})
            arrival = self._envelope(new_room, person) | {"migrate_from_chat_id": int(room)}
            self.push(message=arrival)

    async def click(self, user, card, label):
        query_id = f"query{next(self._ids)}"
        self._clickers[query_id] = user
        query = {"id": query_id, "from": self.account(user), "chat_instance": card.room}
        query.update(message=self._wire[card.room, card.id], data=card.first_buttons[label])
        self.push(callback_query=query)

    def press_stop(self, draft):
        chat = self._envelope(draft.room, BOT)["chat"]
        self.push(stopped_message_generation={"chat": chat, "draft_id": draft.id})

    def push(self, **content):
        self._latest = {"update_id": next(self.update_ids), **content}
        self.unconfirmed.append(self._latest)
        self.changed()

    async def redeliver(self):
        self._repeats.append(self._latest)
        self.changed()

    async def cut(self):
        self._polling = False
        if self._poll and self._poll.transport:
            self._poll.transport.abort()
            self._poll = None
        else:
            self._cut_next_poll = True

    def _envelope(self, room, author, topic=None):
        chat = {"id": int(room), "type": "private", "first_name": NAMES.get(room, "User")}
        if room.startswith("-"):
            chat = {"id": int(room), "type": "supergroup", "title": "Team"}
        message = {"message_id": next(self._ids), "date": int(time.time()), "chat": chat}
        if topic:
            message.update(message_thread_id=int(topic), is_topic_message=True)
        return {**message, "from": author}

    def _attach(self, name, content):
        file_id = f"file{next(self._ids)}"
        self._files[file_id] = content
        file = {"file_id": file_id, "file_unique_id": file_id, "file_size": len(content)}
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return {"document": {**file, "file_name": name, "mime_type": media_type}}
