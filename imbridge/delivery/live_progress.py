"""A turn's progress: in the platform's own status, and the rest in one message that is edited."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from imbridge.common.values import Request
from imbridge.delivery.compose import Piece
from imbridge.delivery.native_status import NativeStatus
from imbridge.delivery.outbox import Outbox
from imbridge.delivery.progress_view import ProgressView
from imbridge.delivery.text_stream import TextStream
from imbridge.ports.chat import ChatError, MessageRef, Refused, RetryAfter
from imbridge.ports.chat_features import Shown, StreamsText
from imbridge.ports.phrase import Phrase, phrase
from imbridge.store.outbox import OutboxEntry, Priority

_FIRST_DELAY = 1.5  # seconds; a quick answer needs no progress


class LiveProgress:
    """Shows how a turn goes on, for as long as there is quota to spare."""

    def __init__(self, outbox: Outbox, request: Request, view: Callable[[], ProgressView]) -> None:
        self._outbox = outbox
        self._request = request
        self._view = view
        self._ending: asyncio.Future[Phrase] = asyncio.get_running_loop().create_future()
        self._status = NativeStatus(outbox, request)
        chat = outbox.chat
        self._stream_interval = chat.abilities.stream_interval
        self._stream: TextStream | None = None
        if self._stream_interval and isinstance(chat, StreamsText):
            self._stream = TextStream(outbox, request, chat)
        self._ref: MessageRef | None = None
        self._has_given_up = False  # on the message
        self._shown: tuple[str, ...] = ()
        self._after_crash_entry: OutboxEntry | None = None
        if interval := chat.abilities.progress_interval:
            outbox.live.start(self._run(interval))

    def end(self, closing_text: Phrase) -> None:
        """They replace the text so far, so that the answer stands in the chat only once."""
        self._ending.set_result(closing_text)

    async def _run(self, interval: float) -> None:
        seconds = _FIRST_DELAY
        while await self._goes_on_after(seconds):
            await self._status.show(self._view())
            if not self._has_given_up and not self._ending.done():
                await self._show_message()
            streams = self._stream and self._stream.is_usable
            is_live = streams or (self._status.shown is Shown.DRAFT and not self._ref)
            seconds = (self._stream_interval if is_live else None) or interval
        if after_crash_entry := self._after_crash_entry:
            closing = self._entry([self._ending.result()])
            self._outbox.replace_stored(after_crash_entry, closing)
        await self._status.end()

    async def _goes_on_after(self, seconds: float) -> bool:
        await asyncio.wait([self._ending], timeout=seconds)
        return not self._ending.done()

    async def _show_message(self) -> None:
        view = self._view()
        try:
            with suppress(RetryAfter):
                if self._ref:
                    await self._update(self._ref, view)
                elif view.needs > self._status.shown:
                    await self._post(view)
        except ChatError as error:
            # It was deleted; or it may have been posted, and there must not be two.
            self._has_given_up = isinstance(error, Refused) or not self._ref

    async def _post(self, view: ProgressView) -> None:
        sender, entry = self._outbox.sender, self._entry_for(view)
        if not sender.has_quota_left(self._request.address.place):
            return
        if self._stream and self._stream.is_usable and (ref := await self._stream.start(view)):
            sender.note_arrival(entry, ref)
        elif ref := await sender.try_send(entry):
            self._shown = entry.parts
        else:
            return
        self._ref = ref
        self._after_crash_entry = self._entry([phrase("Interrupted.")])
        self._outbox.store_for_crash(self._after_crash_entry)

    async def _update(self, ref: MessageRef, view: ProgressView) -> None:
        sender = self._outbox.sender
        if self._stream and self._stream.is_usable:
            await self._stream.extend(ref, view)
            return
        if self._entry_for(view).parts == self._shown:
            return
        wait = sender.quotas.book_status_edit()
        if wait is None or (wait and not await self._goes_on_after(wait)):
            return
        entry = self._entry_for(self._view())
        if sender.has_quota_left(ref.place, edit=True) and await sender.try_send(entry):
            self._shown = entry.parts

    def _entry_for(self, view: ProgressView) -> OutboxEntry:
        if view.waiting:
            return self._entry([view.heading])
        return self._entry(view.pieces(streamed=False))

    def _entry(self, pieces: Sequence[Piece]) -> OutboxEntry:
        request, part = self._request, self._outbox.draft(pieces)
        entry = OutboxEntry(request.address, (part.payload,), Priority.STATUS, request.task)
        return replace(entry, revises=self._ref.id if self._ref else None)
