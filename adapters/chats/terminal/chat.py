"""The `Chat` port, over either a conversation on a terminal or a script from a pipe."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Protocol

from adapters.chats.terminal import owner, parts
from adapters.chats.terminal.script import Script
from approvals_cards import Card
from imbridge.ports.chat import (
    Abilities,
    Attachment,
    Draft,
    File,
    Finding,
    Listener,
    MessageRef,
    Part,
    Place,
    Quote,
    Refused,
)
from imbridge.ports.text import Document


class Screen(Protocol):
    """Where the terminal chat reads input and shows messages."""

    async def listen(self, listener: Listener) -> None: ...

    def say(self, text: str) -> None:
        """Print a remark of the chat's own."""

    def answer(self, document: Document) -> None: ...

    def progress(self, document: Document) -> None: ...

    def card(self, card: Card) -> None: ...

    def cards_changed(self) -> None:
        """One of the open cards was decided or revised."""


class TerminalChat:
    """The bridge's own terminal, as a `Chat`."""

    def __init__(self) -> None:
        self._interactive = os.isatty(0) and os.isatty(1) and os.environ.get("TERM") != "dumb"
        self._open_cards: dict[str, Card] = {}  # by message id, oldest first
        self.abilities = Abilities(
            progress_interval=0.2 if self._interactive else None,
            upload_limit=100 * 2**20,
            private_notices=True,
            any_length=True,
        )

    @cached_property
    def _screen(self) -> Screen:
        if not self._interactive:
            return Script(self._open_cards)
        from adapters.chats.terminal.conversation import Conversation

        return Conversation(self._open_cards)

    async def open(self) -> str:
        return "imbridge"

    async def close(self) -> None:
        """Uploads stay: their paths were printed for use later."""

    async def listen(self, listener: Listener) -> None:
        listener.alive()
        await self._screen.listen(listener)

    def render(self, body: parts.Body) -> Sequence[Part]:
        return [parts.pack(body)]

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        ref = owner.new_ref(place)
        with _writing():
            self._show(ref, parts.unpack(part))
        return ref

    async def revise(self, ref: MessageRef, part: Part) -> None:
        body = parts.unpack(part)
        with _writing():
            if isinstance(body, Card):
                self._revise_card(ref, body)
            else:
                self._show(ref, body)

    def _show(self, ref: MessageRef, body: parts.Body) -> None:
        match body:
            case Document():
                self._screen.answer(body)
            case Draft():
                self._screen.progress(body.document)
            case Card():
                self._screen.card(body)
                if _is_open(body):
                    self._open_cards[ref.id] = body

    def _revise_card(self, ref: MessageRef, card: Card) -> None:
        """What was printed cannot change, so print only the news."""
        before = self._open_cards.get(ref.id)
        if card.status and (before is None or before.status != card.status):
            self._screen.say(card.status if before else f"{card.title}: {card.status}")
        if before and _is_open(card):
            self._open_cards[ref.id] = card
        else:
            self._open_cards.pop(ref.id, None)
        self._screen.cards_changed()

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        # The path may be pasted into a shell, so the name holds nothing that a shell acts on.
        name = re.sub(r"[^\w.-]", "_", file.name)[-60:].lstrip(".") or "file"
        with _writing():
            path = Path(tempfile.mkdtemp(prefix="imbridge-"), name)
            path.write_bytes(file.content)
            self._screen.say(f"File saved to {path}")
        return owner.new_ref(place)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        raise Refused("the terminal has no attachments")

    async def mark_seen(self, ref: MessageRef) -> None:
        """The line above the prompt already says that work is running."""

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        return ()

    async def direct_place(self, user_id: str) -> Place:
        return owner.PLACE

    async def diagnose(self) -> Sequence[Finding]:
        return ()


def _is_open(card: Card) -> bool:
    """A question without options has no buttons, only a way to type the answer."""
    return bool(card.buttons or card.typed)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(f"cannot write to the terminal or its files: {error.strerror}") from error
