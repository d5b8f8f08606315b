"""A chat in memory. As on Telegram, it has replies and private notices, and no threads."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from itertools import count
from typing import Literal

from imbridge.api.chat import BaseChat
from imbridge.ports import chat as port
from imbridge.testing.platform import FakePlatform, Posted, Sent

Fault = Literal["throttle", "error", "refuse", "drop"]


class FakeChat(FakePlatform):
    """The people's side. Give `adapter` to the bridge. An action returns once that has taken it."""

    name = "memory"
    room, other_room = "room-1", "room-2"
    sender, approver, second_approver, stranger = "U1001", "U1002", "U1003", "U1009"

    def __init__(self, now: Callable[[], float] = time.time) -> None:
        super().__init__()
        self.adapter: port.Chat = MemoryAdapter(self)
        self.listener: port.Listener | None = None
        self.ids = map(str, count(1))
        self.files: dict[str, bytes] = {}  # what people attached, by handle
        self.faults: list[Fault] = []
        self.broken = asyncio.Event()
        self._now = now
        self._latest: Callable[[], Awaitable[None]] | None = None

    def settings(self) -> dict[str, object]:
        return {"senders": [self.sender], "approvers": [self.approver, self.second_approver]}

    async def mention(
        self,
        user: str,
        text: str,
        *,
        room: str | None = None,
        follows: Sent | Posted | None = None,
        file: tuple[str, bytes] | None = None,
        age: float = 0,
    ) -> Sent:
        """`follows` is a message to reply to. `age` is how many seconds ago it was written."""
        place = port.Place(follows.room if follows else room or self.room)
        return await self._send(user, text, place, follows.id if follows else None, file, age)

    async def direct(self, user: str, text: str, *, file: tuple[str, bytes] | None = None) -> Sent:
        return await self._send(user, text, await self.adapter.direct_place(user), None, file, 0)

    async def click(self, user: str, card: Posted, label: str) -> None:
        click = port.Click(next(self.ids), port.Person(user), card.first_buttons[label], card.id)
        self._latest = partial(self._deliver_click, click)
        await self._latest()

    async def redeliver(self) -> None:
        assert self._latest, "nothing has been delivered yet"
        await self._latest()

    def fail(self, fault: Fault, times: int = 1) -> None:
        """Spoil the next posts, edits or uploads. With "drop", only the receipt is lost."""
        self.faults += [fault] * times

    async def cut(self) -> None:
        """Break the connection over which events arrive."""
        self.listener = None
        self.broken.set()

    async def _send(
        self,
        user: str,
        text: str,
        place: port.Place,
        replies_to: str | None,
        file: tuple[str, bytes] | None,
        age: float,
    ) -> Sent:
        key = next(self.ids)
        if file:
            self.files[key] = file[1]
        message = port.Message(
            key,
            port.MessageRef(place, key),
            port.Person(user),
            text,
            self._now() - age,
            replies_to=replies_to,
            attachments=(port.Attachment(file[0], key, size=len(file[1])),) if file else (),
        )
        self._latest = partial(self._deliver, message)
        await self._latest()
        return Sent(key, place.room)

    async def _deliver(self, message: port.Message) -> None:
        listener = await self.until(lambda: self.listener)
        await listener.accept(message)

    async def _deliver_click(self, click: port.Click) -> None:
        listener = await self.until(lambda: self.listener)
        if notice := await listener.click(click):
            self.notices.append((click.sender.id, notice))
            self.changed()


class MemoryAdapter(BaseChat):
    """The bridge's side."""

    abilities = port.Abilities(progress_interval=1, upload_limit=10**6, private_notices=True)

    def __init__(self, chat: FakeChat) -> None:
        super().__init__()
        self._chat = chat

    async def open(self) -> str:
        return "bot"

    async def listen(self, listener: port.Listener) -> None:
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

    async def show(
        self, room: str, text: str, buttons: Mapping[str, str], replaces: str | None
    ) -> str:
        if replaces is None:
            return self._add(Posted("", room, text, buttons={**buttons}))
        self._apply(partial(self._edit, replaces, text, {**buttons}))
        return replaces

    async def post(
        self, place: port.Place, part: port.Part, *, key: str, reply_to: str | None = None
    ) -> port.MessageRef:
        text, buttons = json.loads(part.payload)
        message = Posted("", place.room, text, reply_to=reply_to, buttons=buttons)
        return port.MessageRef(place, self._add(message))

    async def upload(self, place: port.Place, file: port.File, *, key: str) -> port.MessageRef:
        return port.MessageRef(
            place, self._add(Posted("", place.room, file.name, file=file.content))
        )

    async def download(self, attachment: port.Attachment, limit: int) -> bytes:
        content = self._chat.files[attachment.handle]
        if len(content) > limit:
            raise port.Refused("the file is too large")
        return content

    async def mark_seen(self, ref: port.MessageRef) -> None:
        self._chat.seen.append(ref.id)
        self._chat.changed()

    def _add(self, message: Posted) -> str:
        message.id, message.first_buttons = next(self._chat.ids), message.buttons
        message.at = asyncio.get_running_loop().time()
        self._apply(partial(self._chat.posted.append, message))
        return message.id

    def _edit(self, message_id: str, text: str, buttons: dict[str, str]) -> None:
        (message,) = (each for each in self._chat.posted if each.id == message_id)
        message.text, message.buttons = text, buttons
        message.edits += 1

    def _apply(self, change: Callable[[], None]) -> None:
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
