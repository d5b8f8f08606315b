"""One progress message, edited in place for as long as there is quota to spare."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from imbridge.common.values import Request
from imbridge.delivery.compose import Piece
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import ChatError, Draft, Refused, RetryAfter
from imbridge.ports.phrase import Phrase, phrase
from imbridge.store.outbox import OutboxEntry, Priority

_FIRST_DELAY = 1.5  # seconds; a quick answer needs no progress


class LiveProgress:
    """A turn's progress message, which is edited as the turn goes on."""

    def __init__(
        self, outbox: Outbox, request: Request, view: Callable[[bool], Sequence[Piece]]
    ) -> None:
        """`view` is told whether the message exists yet, and may have nothing to show."""
        self._outbox = outbox
        self._request = request
        self._view = view
        self._ending: asyncio.Future[Phrase] = asyncio.get_running_loop().create_future()
        self._shown: tuple[str, ...] = ()
        self._after_crash_entry: OutboxEntry | None = None
        if interval := outbox.chat.abilities.progress_interval:
            outbox.live.start(self._run(interval))

    def end(self, closing_text: Phrase) -> None:
        """They replace the text so far, so that the answer stands in the chat only once."""
        self._ending.set_result(closing_text)

    async def _run(self, interval: float) -> None:
        await asyncio.wait([self._ending], timeout=_FIRST_DELAY)
        while not self._ending.done():
            try:
                await self._show(self._view(self._after_crash_entry is not None))
            except RetryAfter:
                pass
            except ChatError as error:
                # It was deleted; or it may have been posted, and there must not be two.
                if isinstance(error, Refused) or not self._after_crash_entry:
                    break
            await asyncio.wait([self._ending], timeout=interval)
        if after_crash_entry := self._after_crash_entry:
            closing = self._entry([await self._ending], after_crash_entry.revises)
            self._outbox.replace_stored(after_crash_entry, closing)

    async def _show(self, pieces: Sequence[Piece]) -> None:
        if not pieces or not self._outbox.sender.has_quota_left(self._request.address.place):
            return
        entry = self._entry(
            pieces, self._after_crash_entry.revises if self._after_crash_entry else None
        )
        if entry.parts != self._shown and (ref := await self._outbox.sender.try_send(entry)):
            self._shown = entry.parts
            if not self._after_crash_entry:
                self._after_crash_entry = self._entry([phrase("Interrupted.")], ref.id)
                self._outbox.store_for_crash(self._after_crash_entry)

    def _entry(self, pieces: Sequence[Piece], revises: str | None) -> OutboxEntry:
        part = self._outbox.chat.render(Draft(self._outbox.composer.document(pieces)))[0]
        entry = OutboxEntry(
            self._request.address, (part.payload,), Priority.STATUS, self._request.task
        )
        return replace(entry, revises=revises)
