"""All that the core can send to one chat."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from imbridge.common.values import Address, Request
from imbridge.delivery.compose import Composer, Markdown, Piece
from imbridge.delivery.sender import OutboxSender
from imbridge.delivery.spool import Spool
from imbridge.ports.chat import Chat, ChatError, File, MessageRef
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.split import plain
from imbridge.store import Store
from imbridge.store.outbox import OutboxEntry
from imbridge.util.background import Background, in_thread
from imbridge.util.clock import SYSTEM_CLOCK, Clock

_MOST_PARTS = 4  # a longer answer is sent as its first part and a file
_MOST_STATUS_SENDS = 16


class Outbox:
    """Stores and sends all messages to one chat."""

    def __init__(
        self,
        name: str,
        chat: Chat,
        composer: Composer,
        store: Store,
        spool: Spool,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.composer = composer
        self.sender = OutboxSender(chat, store, clock)
        self.clock = clock
        self.live = Background()  # keeps cards and progress up to date
        self._status_sends = Background()
        self._store = store
        self._spool = spool
        self._resume(store.outbox.unsent(name))

    @property
    def chat(self) -> Chat:
        return self.sender.chat

    @property
    def is_open(self) -> bool:
        return self.sender.opened.is_set()

    def render(self, pieces: Iterable[Piece]) -> tuple[str, ...]:
        return tuple(part.payload for part in self.chat.render(self.composer.document(pieces)))

    def send(self, address: Address, *pieces: Piece, task: str | None = None) -> None:
        """Deliver at least once, also across a restart. Joins the caller's transaction."""
        self.store_and_send(*self._entry(address, pieces, task))

    def answer(self, request: Request, *pieces: Piece) -> None:
        """As `send`, and to the person directly if the bot can no longer post in the room."""
        entry, file = self._entry(request.address, pieces, request.task)
        refusal = phrase("The chat refused the answer of task `{task}`.", task=request.task)
        entry = replace(entry, if_refused=self.render([refusal]))
        if not request.address.place.direct:
            entry = replace(entry, fallback_user=request.member.user_id)
        self.store_and_send(entry, file)

    async def send_file(self, request: Request, file: File) -> None:
        name = self.composer.text(file.name)
        if len(file.content) > (limit := self.chat.abilities.upload_limit):
            raise Problem(
                phrase(
                    "`{name}` is larger than the {size} MB that this chat takes.",
                    name=name,
                    size=limit // 10**6,
                )
            )
        refusal = self.render([phrase("The chat refused the file `{name}`.", name=name)])
        entry = OutboxEntry(request.address, (), task=request.task, file_name=name)
        content = await asyncio.to_thread(self.composer.file, file.content)
        await in_thread(self._spool.write, entry.id, content)
        entry = replace(entry, without_file=refusal)
        self._store.when_possible(partial(self._store.outbox.add, entry))
        self._send_spooled(entry, content)

    def send_if_quota(self, address: Address, *pieces: Piece, task: str | None = None) -> bool:
        """Send status, if there is quota to spare. False if it was dropped."""
        if (
            not self.sender.has_quota_left(address.place)
            or len(self._status_sends) >= _MOST_STATUS_SENDS
        ):
            return False
        self._status_sends.start(
            self._try_send(OutboxEntry(address, self.render(pieces), task=task))
        )
        return True

    def mark_seen(self, ref: MessageRef) -> None:
        if len(self._status_sends) < _MOST_STATUS_SENDS:
            self._status_sends.start(self._mark_seen(ref))

    def store_and_send(self, entry: OutboxEntry, file: bytes | None = None) -> None:
        self._store.when_possible(partial(self._store.outbox.add, entry, file))
        self._store.after_commit(partial(self.sender.send, entry, file))

    def store_for_crash(self, entry: OutboxEntry) -> None:
        """Store an entry that is sent only if the bridge dies before `replace_stored`."""
        self._store.when_possible(partial(self._store.outbox.add, entry))

    def replace_stored(self, entry: OutboxEntry, instead: OutboxEntry) -> None:
        self._store.when_possible(partial(self._store.outbox.swap, entry, instead))
        self.sender.send(instead)

    @property
    def idle(self) -> bool:
        return self.sender.idle and not self._status_sends

    async def flush(self, seconds: float) -> None:
        """What is not sent in this time is sent after the next start."""
        if self.is_open:
            await self.live.wait(seconds)
            await self.sender.flush(seconds)

    async def close(self) -> None:
        await self.live.close()
        await self._status_sends.close()
        await self.sender.close()

    def _resume(self, unsent: list[tuple[OutboxEntry, bytes | None, int]]) -> None:
        self._spool.keep_only({entry.id for entry, _, _ in unsent})
        for entry, file, sent in unsent:
            if file is not None or not entry.file_name:
                self.sender.send(entry, file, sent)
            elif (file := self._spool.read(entry.id)) is not None:
                self._send_spooled(entry, file)
            else:
                lost = phrase("The file `{name}` was lost in a restart.", name=entry.file_name)
                self.sender.send(replace(entry, parts=self.render([lost]), file_name=None))

    def _send_spooled(self, entry: OutboxEntry, content: bytes) -> None:
        remove = partial(self._spool.remove, entry.id)  # not before the entry is
        arrival = self.sender.send(entry, content).arrival
        arrival.add_done_callback(lambda _: self._store.when_possible(remove))

    def _entry(
        self, address: Address, pieces: Sequence[Piece], task: str | None
    ) -> tuple[OutboxEntry, bytes | None]:
        parts = self.render(pieces)
        if len(parts) <= _MOST_PARTS:
            return OutboxEntry(address, parts, task=task), None
        long = [piece for piece in pieces if isinstance(piece, Markdown)]
        whole = "\n\n".join(self._source(piece) for piece in long or pieces)
        pointer = phrase("That is the start. The whole answer is in the file below.")
        closing = self.render([pointer, *(p for p in pieces if long and p not in long)])
        entry = OutboxEntry(address, (parts[0], *closing), task=task, file_name="answer.md")
        return replace(entry, without_file=parts[1:]), whole.encode()

    def _source(self, piece: Piece) -> str:
        if isinstance(piece, Markdown):
            return self.composer.text(piece.text)
        return "\n".join(map(plain, self.composer.document([piece]).blocks))

    async def _try_send(self, entry: OutboxEntry) -> None:
        with suppress(ChatError):
            await self.sender.try_send(entry)

    async def _mark_seen(self, ref: MessageRef) -> None:
        with suppress(ChatError):
            await self.chat.mark_seen(ref)
