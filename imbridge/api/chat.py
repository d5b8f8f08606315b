"""The easy way for a host to be a chat: plain text and buttons, and one method to write."""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from approvals_cards import Card
from imbridge.common.codes import unique_id
from imbridge.ports import chat as port
from imbridge.ports.split import plain
from imbridge.ports.text import Block, Code, Document


class BaseChat(ABC):
    """Implements `Chat`. Write `show`, and pass on what people do with `receive` and `press`."""

    abilities = port.Abilities(
        progress_interval=None, upload_limit=10**7, private_notices=True, any_length=True
    )

    def __init__(self) -> None:
        self._listener: port.Listener | None = None
        self._listening = asyncio.Event()

    @abstractmethod
    async def show(
        self, room: str, text: str, buttons: Mapping[str, str], replaces: str | None
    ) -> str:
        """Show plain text, with a button for each label and token. Returns the message's id.

        With `replaces`, change that message instead. Raise a `ChatError` if it fails.
        """

    async def receive(
        self, room: str, user: str, text: str, *, replies_to: str | None = None
    ) -> None:
        """A person has written to the bot. The bridge trusts `user` to be who they are."""
        key = unique_id()
        ref = port.MessageRef(port.Place(room), key)
        message = port.Message(key, ref, port.Person(user), text, time.time(), True, replies_to)
        await (await self._bridge()).accept(message)

    async def press(self, user: str, token: str) -> str | None:
        """A person has pressed a button. Returns what to tell them."""
        return await (await self._bridge()).click(port.Click(unique_id(), port.Person(user), token))

    async def open(self) -> str:
        return "imbridge"

    async def close(self) -> None:  # noqa: B027 - few hosts have anything to release
        """Release what `open` took."""

    async def listen(self, listener: port.Listener) -> None:
        self._listener = listener
        self._listening.set()
        listener.alive()
        try:
            await asyncio.Future()
        finally:
            self._listener = None
            self._listening.clear()

    def render(self, body: Document | port.Draft | Card) -> Sequence[port.Part]:
        buttons = {}
        if isinstance(body, Card):
            facts = (f"{fact.label}: {fact.value}" for fact in body.facts)
            lines = [body.title, body.body, *facts, *body.notes, body.status, body.typed]
            buttons = {button.label: button.token for button in body.buttons}
        else:
            document = body.document if isinstance(body, port.Draft) else body
            lines = [*map(_line, document.blocks)]
        return [
            port.Part(json.dumps(["\n".join(filter(None, lines)), buttons], ensure_ascii=False))
        ]

    async def post(
        self, place: port.Place, part: port.Part, *, key: str, reply_to: str | None = None
    ) -> port.MessageRef:
        text, buttons = json.loads(part.payload)
        return port.MessageRef(place, await self.show(place.room, text, buttons, None))

    async def revise(self, ref: port.MessageRef, part: port.Part) -> None:
        text, buttons = json.loads(part.payload)
        await self.show(ref.place.room, text, buttons, ref.id)

    async def upload(self, place: port.Place, file: port.File, *, key: str) -> port.MessageRef:
        raise port.Refused("this chat takes no files")

    async def download(self, attachment: port.Attachment, limit: int) -> bytes:
        raise port.Refused("this chat has no files")

    async def mark_seen(self, ref: port.MessageRef) -> None:  # noqa: B027 - it is optional
        """Show that a request was taken."""

    async def history(
        self, place: port.Place, limit: int, before: str | None
    ) -> Sequence[port.Quote]:
        return ()

    async def direct_place(self, user_id: str) -> port.Place:
        return port.Place(f"direct-{user_id}", direct=True)

    async def diagnose(self) -> Sequence[port.Finding]:
        return ()

    async def _bridge(self) -> port.Listener:
        while self._listener is None:
            await self._listening.wait()
        return self._listener


def _line(block: Block) -> str:
    marker = "" if isinstance(block, Code) else block.marker
    return f"{marker} {plain(block)}" if marker else plain(block)
