"""A chat in memory. As on Telegram, it has replies and private notices, and no threads."""

import asyncio
import json
from functools import partial
from itertools import count

from pydantic import SecretStr

from approvals_cards import Card
from imbridge.ports import chat as port
from imbridge.ports.settings import ChatSettings
from imbridge.ports.text import Code
from tests.fakes.chat import FakeChat, Posted, Sent

TOKEN = "memory-0123456789-abcdefghij"


class MemorySettings(ChatSettings):
    token: SecretStr


class MemoryChat(FakeChat):
    """The people's side. An action returns once the bridge has taken it."""

    name = "memory"
    room, other_room = "room-1", "room-2"
    sender, approver, second_approver, stranger = "U1001", "U1002", "U1003", "U1009"

    def __init__(self, clock):
        super().__init__()
        self.clock = clock
        self.plugin = port.ChatPlugin(MemorySettings, lambda settings: MemoryAdapter(self))
        self.listener = None
        self.ids = map(str, count(1))
        self.files = {}  # what people attached, by handle
        self.faults = []
        self.broken = asyncio.Event()
        self._latest = None

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        """There is nothing to release."""

    def settings(self):
        approvers = [self.approver, self.second_approver]
        return {"token": TOKEN, "senders": [self.sender], "approvers": approvers}

    def user(self, number):
        return f"U{2000 + number}"

    async def mention(self, user, text, *, room=None, follows=None, file=None, age=0):
        place = port.Place(follows.room if follows else room or self.room)
        return await self._send(user, text, place, follows, file, age)

    async def direct(self, user, text, *, file=None):
        return await self._send(user, text, direct_place(user), None, file, 0)

    async def click(self, user, card, label):
        click = port.Click(next(self.ids), port.Person(user), card.first_buttons[label], card.id)
        self._latest = partial(self._deliver_click, click)
        await self._latest()

    async def redeliver(self):
        await self._latest()

    def fail(self, fault, times=1):
        self.faults += [fault] * times

    async def cut(self):
        self.listener = None
        self.broken.set()

    async def _send(self, user, text, place, follows, file, age):
        key = next(self.ids)
        if file:
            self.files[key] = file[1]
        message = port.Message(
            key,
            port.MessageRef(place, key),
            port.Person(user),
            text,
            self.clock.now() - age,
            replies_to=follows and follows.id,
            attachments=(port.Attachment(file[0], key, size=len(file[1])),) if file else (),
        )
        self._latest = partial(self._deliver, message)
        await self._latest()
        return Sent(key, place.room)

    async def _deliver(self, message):
        listener = await self.until(lambda: self.listener)
        await listener.accept(message)

    async def _deliver_click(self, click):
        listener = await self.until(lambda: self.listener)
        if notice := await listener.click(click):
            self.notices.append((click.sender.id, notice))
            self.changed()


class MemoryAdapter:
    """The bridge's side. Implements `Chat`."""

    abilities = port.Abilities(progress_interval=1, upload_limit=10**6, private_notices=True)

    def __init__(self, chat):
        self._chat = chat

    async def open(self):
        return "bot"

    async def close(self):
        """There is nothing to release."""

    async def listen(self, listener):
        chat = self._chat
        chat.listener = listener
        chat.connections += 1
        listener.alive()
        chat.changed()
        try:
            await chat.broken.wait()
        finally:
            chat.listener = None
            chat.broken.clear()
        raise port.OutcomeUnknown("the connection was cut")

    def render(self, body):
        if isinstance(body, Card):
            facts = (f"{fact.label}: {fact.value}" for fact in body.facts)
            lines = [body.title, body.body, *facts, *body.notes, body.status, body.typed]
            buttons = {button.label: button.token for button in body.buttons}
        else:
            document = body.document if isinstance(body, port.Draft) else body
            lines, buttons = map(_plain, document.blocks), {}
        return [
            port.Part(json.dumps(["\n".join(filter(None, lines)), buttons], ensure_ascii=False))
        ]

    async def post(self, place, part, *, key, reply_to=None):
        text, buttons = json.loads(part.payload)
        return self._add(place, text, reply_to=reply_to, buttons=buttons, first_buttons=buttons)

    async def revise(self, ref, part):
        self._apply(partial(self._edit, ref, part))

    async def upload(self, place, file, *, key):
        return self._add(place, file.name, file=file.content)

    async def download(self, attachment, limit):
        content = self._chat.files[attachment.handle]
        if len(content) > limit:
            raise port.Refused("the file is too large")
        return content

    async def mark_seen(self, ref):
        self._chat.seen.append(ref.id)
        self._chat.changed()

    async def history(self, place, limit, before):
        return ()

    async def direct_place(self, user_id):
        return direct_place(user_id)

    async def diagnose(self):
        return ()

    def _add(self, place, text, **details):
        at = asyncio.get_running_loop().time()
        message = Posted(next(self._chat.ids), place.room, text, at=at, **details)
        self._apply(partial(self._chat.posted.append, message))
        return port.MessageRef(place, message.id)

    def _edit(self, ref, part):
        (message,) = (each for each in self._chat.posted if each.id == ref.id)
        message.text, message.buttons = json.loads(part.payload)
        message.edits += 1

    def _apply(self, change):
        fault = self._chat.faults.pop(0) if self._chat.faults else None
        if fault in (None, "drop"):
            change()
            self._chat.changed()
        if fault == "throttle":
            raise port.RetryAfter(1)
        if fault == "refuse":
            raise port.Refused("the bot is not in the room")
        if fault:
            raise port.OutcomeUnknown(fault)


def direct_place(user):
    return port.Place(f"direct-{user}", direct=True)


def _plain(block):
    if isinstance(block, Code):
        return block.text
    text = "".join(span.text for span in block.spans)
    return f"{block.marker} {text}" if block.marker else text
