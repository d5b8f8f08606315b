"""An example chat adapter. Its platform is a folder: events in `in/`, the bot's posts in `out/`.

For learning only: anyone who can write to the folder can claim to be an approver.
"""

import asyncio
import logging
import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from approvals_cards import Card, make_visible
from imbridge.ports.chat import (
    Abilities,
    Attachment,
    ChatPlugin,
    Click,
    Draft,
    File,
    Finding,
    Listener,
    Message,
    MessageRef,
    OutcomeUnknown,
    Part,
    Person,
    Place,
    Quote,
    Refused,
)
from imbridge.ports.settings import ChatSettings
from imbridge.ports.split import plain
from imbridge.ports.text import Document

log = logging.getLogger(__name__)
ROOM = Place("main")


class FolderSettings(ChatSettings):
    """The keys of `[chats.folder]`."""

    path: Path = Field(description="Absolute path of the chat's folder")


class Event(BaseModel):
    """A file in `in/`: a message, or a click if it has a button's token."""

    user: str
    text: str = ""
    token: str = ""


class Post(BaseModel):
    """A file in `out/`."""

    text: str
    buttons: dict[str, str] = {}  # the token for each label


class FolderChat:
    """A chat with one room, no threads and no attachments."""

    abilities = Abilities(progress_interval=None, upload_limit=2**20, private_notices=False)

    def __init__(self, settings: FolderSettings) -> None:
        self._in = settings.path / "in"
        self._out = settings.path / "out"

    async def open(self) -> str:
        if not (self._in.is_dir() and self._out.is_dir()):
            raise Refused("chats.folder.path must hold the folders `in` and `out`")
        return "imbridge"

    async def close(self) -> None:
        """There is no connection to close."""

    async def listen(self, listener: Listener) -> None:
        while True:
            listener.alive()
            try:
                for file in sorted(self._in.glob("*.json")):
                    await self._receive(file, listener)
                    file.unlink()  # acknowledge only after the core has the event
            except OSError as error:
                raise OutcomeUnknown(f"cannot read an event: {error.strerror}") from error
            await asyncio.sleep(0.1)

    async def _receive(self, file: Path, listener: Listener) -> None:
        try:
            event = Event.model_validate_json(await asyncio.to_thread(file.read_bytes))
        except ValidationError:
            log.warning("Dropped %s, which is not a valid event.", file.name)
            return
        key, sender = file.stem, Person(event.user, name=event.user)
        if event.token:
            await listener.click(Click(key, sender, event.token))
        else:
            sent_at = file.stat().st_mtime
            await listener.accept(Message(key, MessageRef(ROOM, key), sender, event.text, sent_at))

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        if isinstance(body, Card):
            facts = [f"{fact.label}: {fact.value}" for fact in body.facts]
            lines = [body.title, body.body, *facts, *body.notes, body.status, body.typed]
            post = Post(
                text=make_visible("\n".join(filter(None, lines))),
                buttons={button.label: button.token for button in body.buttons},
            )
        else:
            document = body.document if isinstance(body, Draft) else body
            post = Post(text="\n".join(map(plain, document.blocks)))
        return [Part(post.model_dump_json() + "\n")]

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        ref = MessageRef(place, _message_id(key))
        await self.revise(ref, part)
        return ref

    async def revise(self, ref: MessageRef, part: Part) -> None:
        await asyncio.to_thread(self._write, f"{ref.id}.json", part.payload.encode())

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        ref = MessageRef(place, _message_id(key))
        await asyncio.to_thread(self._write, f"{ref.id}.upload", file.content)
        return ref

    def _write(self, name: str, content: bytes) -> None:
        """Write and then rename, so that a reader never sees half a file."""
        temporary = self._out / f".{name}.new"
        try:
            temporary.write_bytes(content)
            temporary.replace(self._out / name)
        except OSError as error:
            raise OutcomeUnknown(f"cannot write a post: {error.strerror}") from error

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        raise Refused("this chat has no attachments")

    async def mark_seen(self, ref: MessageRef) -> None:
        """The event's file disappears, which already shows that it was accepted."""

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        return ()

    async def direct_place(self, user_id: str) -> Place:
        raise Refused("this chat has no direct messages")

    async def diagnose(self) -> Sequence[Finding]:
        if os.access(self._out, os.W_OK):
            return [Finding(True, "the folder is writable")]
        return [Finding(False, "the folder is not writable", fix=f"Run: chmod u+w {self._out}")]


def _message_id(key: str) -> str:
    """A retry has the same key, so it replaces the first file and posts nothing twice."""
    return sha256(key.encode()).hexdigest()[:12]


plugin = ChatPlugin(FolderSettings, FolderChat)
