"""One card in a chat, from its posting until it has lost its buttons."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from approvals_cards import Card, CardTooLarge, make_visible
from imbridge.common.values import Address
from imbridge.delivery import plain_card
from imbridge.delivery.outbox import Outbox
from imbridge.delivery.post_times import appeared_at
from imbridge.delivery.sender import PendingSend
from imbridge.ports.chat import File, MessageRef
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.text import Code
from imbridge.store.outbox import OutboxEntry, Priority, StrayCard

_MOST_OVERFLOW_PARTS = 3  # a longer body goes as a file
_MOST_PARTS_FOR_A_FILE = 20  # if the file is refused
# Characters. No time is spent on rendering a longer body, as a card or as messages.
_LONGEST_ON_A_CARD, _LONGEST_IN_MESSAGES = 16_000, 80_000
_LARGEST_FILE_AS_TEXT = 20_000  # bytes
_RECEIPT_SECONDS = 35  # adapters give up on a request a little sooner


class LiveCard:
    """A card's message in a chat: posted, updated and closed."""

    def __init__(
        self,
        outbox: Outbox,
        address: Address,
        task: str,
        code: str,
        file: File | None = None,
        *,
        nonce: str = "",
        answerer: str | None = None,
    ) -> None:
        """Its buttons carry `nonce`. `answerer` can decide it without being an approver."""
        self.address = address
        self.message_id: str | None = None
        self.posted_at: float | None = None
        self.arrival: asyncio.Future[None] = asyncio.Future()  # or it has ended without
        self.readable = False  # all that must come before the card has arrived
        self.clicked: set[str] = set()  # a click is all that reveals a copy whose receipt was lost
        self._outbox = outbox
        self._task = task
        self._code = code
        self._file = file
        self._nonce = nonce
        self._answerer = answerer
        self._may_stray = False  # there may be a copy whose id is not known
        self._overflows = False
        self._overflow_body = ""  # as it is shown
        self._overflow_was_masked = False
        self._is_plain = False  # the chat refused the card, and got it as text
        self._sends: list[PendingSend] = []
        self._card_send: PendingSend | None = None  # unlike its overflow and its revisions
        self._shown_at: float | None = None
        self._updates: asyncio.Queue[tuple[Card, bool]] = asyncio.Queue()
        self._closed = False

    @property
    def arrived(self) -> bool:
        return self.arrival.done()

    @property
    def sent_at(self) -> float | None:
        """When the latest try to post it began. Unlike `posted_at`, this needs no receipt."""
        return self._card_send.tried_at if self._card_send else None

    @property
    def awaits_receipt(self) -> bool:
        """People may be looking at it already, but the platform has not said so yet."""
        return bool(self._card_send and self._card_send.tried_at) and not self.arrived

    async def receipt(self) -> None:
        """Wait until it has arrived or ended, but no longer than a request can take."""
        await asyncio.wait([self.arrival], timeout=_RECEIPT_SECONDS)

    def was_shown_by(self, moment: float) -> bool:
        return self._shown_at is not None and self._shown_at <= moment

    def post(self, card: Card, after_crash: Card, undeliverable: Callable[[], None]) -> None:
        self._outbox.live.start(self._run(card, after_crash, undeliverable))

    def update(self, card: Card) -> None:
        self._updates.put_nowait((card, False))

    def copy_to(self, address: Address, card: Card) -> None:
        """Send all of it as text, for someone who asks to see it. The copy is never revised."""
        outbox = self._outbox
        if self._overflows:
            entry, file = self._overflow(card)
            outbox.store_and_send(replace(entry, address=address, task=None), file)
        outbox.store_and_send(
            OutboxEntry(address, plain_card.render(outbox.chat, self._composed(card)))
        )

    def close(self, card: Card) -> None:
        """A card that is still waiting to be posted never will be."""
        self._closed = True
        self._stop_waiting()
        for pending in self._sends:
            pending.withdrawn = True
        self._updates.put_nowait((card, True))
        if self._may_stray:
            self._note_for_strays(card)
        for copy in self.clicked - {self.message_id}:
            self._outbox.store_and_send(self._revision(MessageRef(self.address.place, copy), card))

    def _note_for_strays(self, ended: Card) -> None:
        ending = OutboxEntry(self.address, self._render_somehow(ended))
        self._outbox.stray_copies.note(self._nonce, StrayCard(ending, self._answerer))

    def _forget_strays_if_none(self) -> None:
        if self._may_stray and not any(each.was_in_doubt for each in self._sends):
            self._may_stray = False
            self._outbox.stray_copies.forget(self._nonce)

    def _stop_waiting(self) -> None:
        if not self.arrived:
            self.arrival.set_result(None)

    async def _run(self, card: Card, after_crash: Card, undeliverable: Callable[[], None]) -> None:
        ref = None
        try:
            ref = await self._deliver(card, after_crash)
        finally:
            if ref is None:
                undeliverable()
        if ref is None:
            self._forget_strays_if_none()
            return
        self.message_id = ref.id
        after_crash_entry = self._revision(ref, after_crash)
        self._outbox.store_for_crash(after_crash_entry)
        self._forget_strays_if_none()
        if self._card_send and self._card_send.tried_at and not self._closed:
            self.posted_at = self._card_send.tried_at
            self._shown_at = await appeared_at(
                self._outbox.chat, ref, self._card_send.tried_at, self._outbox.clock.now()
            )
        self._stop_waiting()
        while True:
            card, final = await self._updates.get()
            if final:
                self._outbox.replace_stored(after_crash_entry, self._revision(ref, card))
                return
            await self._send(self._revision(ref, card)).arrival

    async def _deliver(self, card: Card, after_crash: Card) -> MessageRef | None:
        if self._file and not await self._send(*self._attachment(self._file)).arrival:
            return None
        may_fit = len(card.body) <= _LONGEST_ON_A_CARD or self._outbox.chat.abilities.any_length
        parts = self._render(card) if may_fit else ()
        if not parts:
            masked = await asyncio.to_thread(self._outbox.composer.masker.mask, card.body)
            self._overflow_was_masked = masked != card.body
            self._overflow_body = await asyncio.to_thread(make_visible, masked)
            self._overflows = True
            parts = self._render(card)
            if not await self._send(*self._overflow(card)).arrival:
                return None
        self.readable = True
        if not parts:
            return await self._deliver_plain(card, phrase("it is too large"))
        if not self._closed:
            self._may_stray = True
            self._note_for_strays(after_crash)
        self._card_send = sending = self._send(self._entry(parts[:1]))
        ref = await sending.arrival
        if ref is None and sending.refusal and not self._closed:
            return await self._deliver_plain(card, sending.refusal)
        if ref and parts[1:]:
            self._send(self._entry(parts[1:]))
        return ref

    async def _deliver_plain(self, card: Card, cause: Phrase | str) -> MessageRef | None:
        self._is_plain = True
        why = phrase("This card could not be sent with buttons: {cause}", cause=cause)
        card = self._composed(card)
        card = replace(card, notes=(*card.notes, self._outbox.composer.text(why)))
        self._card_send = self._send(self._entry(plain_card.render(self._outbox.chat, card)))
        return await self._card_send.arrival

    def _entry(self, parts: tuple[str, ...]) -> OutboxEntry:
        return OutboxEntry(self.address, parts, Priority.CARD, self._task)

    def _send(self, entry: OutboxEntry, file: bytes | None = None) -> PendingSend:
        pending = self._outbox.send_unstored(entry, file)
        pending.withdrawn = self._closed
        self._sends.append(pending)
        return pending

    def _render(self, card: Card) -> tuple[str, ...]:
        """Nothing, if it is too large."""
        try:
            return tuple(part.payload for part in self._outbox.chat.render(self._composed(card)))
        except CardTooLarge:
            return ()

    def _composed(self, card: Card) -> Card:
        composer = self._outbox.composer
        if not self._overflows:
            return composer.card(card)
        card = composer.card(replace(card, body=""), was_masked=self._overflow_was_masked)
        pointer = phrase(
            "This is too long for a card. Read all of it above, under `{code}`.", code=self._code
        )
        return replace(card, notes=(composer.text(pointer), *card.notes))

    def _attachment(self, file: File) -> tuple[OutboxEntry, bytes | None]:
        """If the chat does not take a diff, a short one goes as text. A picture has to arrive."""
        if file.name.endswith(".png"):
            heading = phrase("The picture for card `{code}`:", code=self._code)
            return replace(
                self._entry(self._outbox.render([heading])), file_name=file.name
            ), file.content
        instead: Phrase | Code = phrase("⚠ This chat does not take that file.")
        if len(file.content) <= _LARGEST_FILE_AS_TEXT:
            instead = Code(file.content.decode(), "diff")
        heading = phrase("The diff for card `{code}`:", code=self._code)
        if len(file.content) > self._outbox.chat.abilities.upload_limit:
            return self._entry(self._outbox.render([heading, instead])), None
        entry = replace(
            self._entry(self._outbox.render([heading])),
            file_name=file.name,
            without_file=self._outbox.render([instead]),
        )
        return entry, file.content

    def _overflow(self, card: Card) -> tuple[OutboxEntry, bytes | None]:
        heading = phrase("Card `{code}`, in full:", code=self._code)
        body, parts = self._overflow_body, tuple[str, ...]()
        if len(body) <= _LONGEST_IN_MESSAGES:
            parts = self._outbox.render([heading, Code(body, card.syntax)])
        entry = self._entry(parts)
        if 0 < len(parts) <= _MOST_OVERFLOW_PARTS:
            return entry, None
        entry = replace(
            entry,
            parts=self._outbox.render([heading]),
            file_name=f"{self._code}.txt",
            without_file=parts if len(parts) <= _MOST_PARTS_FOR_A_FILE else (),
        )
        return entry, body.encode()

    def _revision(self, ref: MessageRef, card: Card) -> OutboxEntry:
        if self._is_plain:  # text cannot be edited everywhere, so the news follows it
            news = phrase("Card `{code}`: {status}", code=self._code, status=card.status)
            address = replace(self.address, reply_to=ref.id)
            return OutboxEntry(address, self._outbox.render([news]), task=self._task)
        return OutboxEntry(self.address, self._render_somehow(card), revises=ref.id)

    def _render_somehow(self, card: Card) -> tuple[str, ...]:
        """Whatever else goes, the buttons of an ended card must."""
        parts = (
            self._render(card)
            or self._render(Card(card.title, status=card.status))
            or self._render(Card(self._code, status=card.status[:100]))
        )
        return parts[:1]
