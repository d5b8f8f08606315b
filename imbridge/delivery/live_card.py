"""One card in a chat, from its posting until it has lost its buttons."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from approvals_cards import Card, CardTooLarge, make_visible
from imbridge.common.values import Address
from imbridge.delivery.outbox import Outbox
from imbridge.delivery.post_times import appeared_at
from imbridge.delivery.sender import PendingSend
from imbridge.ports.chat import MessageRef
from imbridge.ports.phrase import phrase
from imbridge.ports.text import Code
from imbridge.store.outbox import OutboxEntry, Priority

_MOST_OVERFLOW_PARTS = 3  # a longer body goes as a file
_MOST_PARTS_FOR_A_FILE = 20  # if the file is refused
_RECEIPT_SECONDS = 35  # adapters give up on a request a little sooner


class LiveCard:
    """A card's message in a chat: posted, updated and closed."""

    def __init__(self, outbox: Outbox, address: Address, task: str, code: str) -> None:
        self.address = address
        self.message_id: str | None = None
        self.readable = False  # all that must come before the card has arrived
        self.clicked: set[str] = set()  # a click is all that reveals a copy whose receipt was lost
        self._outbox = outbox
        self._task = task
        self._code = code
        self._overflows = False
        self._sends: list[PendingSend] = []
        self._card_send: PendingSend | None = None  # unlike its overflow and its revisions
        self._shown_at: float | None = None
        self._arrived = asyncio.Event()  # or it has ended without
        self._updates: asyncio.Queue[tuple[Card, bool]] = asyncio.Queue()
        self._closed = False

    @property
    def arrived(self) -> bool:
        return self._arrived.is_set()

    @property
    def awaits_receipt(self) -> bool:
        """People may be looking at it already, but the platform has not said so yet."""
        return bool(self._card_send and self._card_send.tried_at) and not self.arrived

    async def receipt(self) -> None:
        """Wait until it has arrived or ended, but no longer than a request can take."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrived.wait(), _RECEIPT_SECONDS)

    def was_shown_by(self, moment: float) -> bool:
        return self._shown_at is not None and self._shown_at <= moment

    def post(self, card: Card, after_crash: Card, undeliverable: Callable[[], None]) -> None:
        self._outbox.live.start(self._run(card, after_crash, undeliverable))

    def update(self, card: Card) -> None:
        self._updates.put_nowait((card, False))

    def close(self, card: Card) -> None:
        """A card that is still waiting to be posted never will be."""
        self._closed = True
        self._arrived.set()
        for pending in self._sends:
            pending.withdrawn = True
        self._updates.put_nowait((card, True))
        for copy in self.clicked - {self.message_id}:
            self._outbox.store_and_send(self._revision(MessageRef(self.address.place, copy), card))

    async def _run(self, card: Card, after_crash: Card, undeliverable: Callable[[], None]) -> None:
        ref = None
        try:
            ref = await self._deliver(card)
        finally:
            if ref is None:
                undeliverable()
        if ref is None:
            return
        self.message_id = ref.id
        after_crash_entry = self._revision(ref, after_crash)
        self._outbox.store_for_crash(after_crash_entry)
        if self._card_send and self._card_send.tried_at and not self._closed:
            self._shown_at = await appeared_at(
                self._outbox.chat, ref, self._card_send.tried_at, self._outbox.clock.now()
            )
        self._arrived.set()
        while True:
            card, final = await self._updates.get()
            if final:
                self._outbox.replace_stored(after_crash_entry, self._revision(ref, card))
                return
            await self._send(self._revision(ref, card)).arrival

    async def _deliver(self, card: Card) -> MessageRef | None:
        try:
            parts = self._render(card)
        except CardTooLarge:
            self._overflows = True
            parts = self._render(card)
            if not await self._send(*self._overflow(card)).arrival:
                return None
        self.readable = True
        self._card_send = self._send(
            OutboxEntry(self.address, parts[:1], Priority.CARD, self._task)
        )
        if parts[1:]:
            self._send(OutboxEntry(self.address, parts[1:], Priority.CARD, self._task))
        return await self._card_send.arrival

    def _send(self, entry: OutboxEntry, file: bytes | None = None) -> PendingSend:
        pending = self._outbox.sender.send(entry, file)
        pending.withdrawn = self._closed
        self._sends.append(pending)
        return pending

    def _render(self, card: Card) -> tuple[str, ...]:
        composer = self._outbox.composer
        card = composer.card(card)
        if self._overflows:
            pointer = phrase(
                "This is too long for a card. Read all of it above, under `{code}`.",
                code=self._code,
            )
            card = replace(card, body="", notes=(composer.text(pointer), *card.notes))
        return tuple(part.payload for part in self._outbox.chat.render(card))

    def _overflow(self, card: Card) -> tuple[OutboxEntry, bytes | None]:
        heading = phrase("Card `{code}`, in full:", code=self._code)
        body = make_visible(self._outbox.composer.card(card).body)
        parts = self._outbox.render([heading, Code(body, card.syntax)])
        entry = OutboxEntry(self.address, parts, Priority.CARD, self._task)
        if len(parts) <= _MOST_OVERFLOW_PARTS:
            return entry, None
        entry = replace(
            entry,
            parts=self._outbox.render([heading]),
            file_name=f"{self._code}.txt",
            without_file=parts if len(parts) <= _MOST_PARTS_FOR_A_FILE else (),
        )
        return entry, body.encode()

    def _revision(self, ref: MessageRef, card: Card) -> OutboxEntry:
        try:
            parts = self._render(card)
        except CardTooLarge:
            # Whatever else goes, the buttons must.
            parts = self._render(Card(card.title, status=card.status))
        return OutboxEntry(self.address, parts[:1], revises=ref.id)
