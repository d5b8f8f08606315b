"""One progress message, edited in place for as long as there is quota to spare."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from imbridge.delivery.compose import Piece
from imbridge.delivery.outlet import Outlet
from imbridge.ports.chat import ChatError, Draft, Refused, RetryAfter
from imbridge.ports.phrase import Phrase, phrase
from imbridge.store.letters import Letter, Rank
from imbridge.values import Request

_FIRST_DELAY = 1.5  # seconds; a quick answer needs no progress


class LiveProgress:
    def __init__(
        self, outlet: Outlet, request: Request, view: Callable[[bool], Sequence[Piece]]
    ) -> None:
        """`view` is told whether the message exists yet, and may have nothing to show."""
        self._outlet = outlet
        self._request = request
        self._view = view
        self._ending: asyncio.Future[Phrase] = asyncio.get_running_loop().create_future()
        self._shown: tuple[str, ...] = ()
        self._parked: Letter | None = None
        if interval := outlet.chat.abilities.progress_interval:
            outlet.live.start(self._run(interval))

    def end(self, last_words: Phrase) -> None:
        """They replace the text so far, so that the answer stands in the chat only once."""
        self._ending.set_result(last_words)

    async def _run(self, interval: float) -> None:
        await asyncio.wait([self._ending], timeout=_FIRST_DELAY)
        while not self._ending.done():
            try:
                await self._show(self._view(self._parked is not None))
            except RetryAfter:
                pass
            except ChatError as error:
                # It was deleted; or it may have been posted, and there must not be two.
                if isinstance(error, Refused) or not self._parked:
                    break
            await asyncio.wait([self._ending], timeout=interval)
        if parked := self._parked:
            closing = self._letter([await self._ending], parked.revises)
            self._outlet.unpark(parked, closing)

    async def _show(self, pieces: Sequence[Piece]) -> None:
        if not pieces or not self._outlet.courier.has_spare(self._request.address.place):
            return
        letter = self._letter(pieces, self._parked.revises if self._parked else None)
        if letter.parts != self._shown and (ref := await self._outlet.courier.offer(letter)):
            self._shown = letter.parts
            if not self._parked:
                self._parked = self._letter([phrase("Interrupted.")], ref.id)
                self._outlet.park(self._parked)

    def _letter(self, pieces: Sequence[Piece], revises: str | None) -> Letter:
        part = self._outlet.chat.render(Draft(self._outlet.composer.document(pieces)))[0]
        letter = Letter(self._request.address, (part.payload,), Rank.TIDYING, self._request.task)
        return replace(letter, revises=revises)
