"""Replace cards. Feishu undoes an update that comes while it waits for the answer to a click."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from functools import partial

from adapters.chats.feishu.api import Api
from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.shared.recent import Recent
from adapters.chats.shared.wire import Wire
from imbridge.ports.chat import Part

SETTLE_SECONDS = 0.5  # for the answer to a click to reach Feishu and take effect
_LONGEST_WAIT = 2
_UNSAFE_SECONDS = 5  # an update this shortly before a click's arrival may have come after the click


@dataclass(slots=True)
class _Card:
    content: str = ""
    clicked_at: float = -math.inf
    updated_at: float = -math.inf
    is_due_again: bool = False
    updating: asyncio.Lock = field(default_factory=asyncio.Lock)


class Revisions:
    """Holds an update back after a click, and repeats one that a click may have undone."""

    def __init__(self, api: Api, background: BackgroundCalls) -> None:
        self._api = api
        self._background = background
        self._cards = Recent[_Card](200)

    async def revise(self, message_id: str, part: Part) -> None:
        card = self._card(message_id)
        async with card.updating:
            card.content = part.payload
            await self._update(message_id, card)

    def note_click(self, message_id: str) -> None:
        card = self._card(message_id)
        card.clicked_at = time.monotonic()
        if card.clicked_at - card.updated_at < _UNSAFE_SECONDS and not card.is_due_again:
            card.is_due_again = True
            self._background.start(partial(self._repeat, message_id, card))

    def _card(self, message_id: str) -> _Card:
        card = self._cards[message_id] = self._cards.get(message_id) or _Card()
        return card

    async def _repeat(self, message_id: str, card: _Card) -> None:
        async with card.updating, best_effort("update a card again on Feishu"):
            if card.is_due_again:
                await self._update(message_id, card)

    async def _update(self, message_id: str, card: _Card) -> None:
        latest = time.monotonic() + _LONGEST_WAIT  # or someone could keep it waiting by clicking
        while (wait := min(card.clicked_at + SETTLE_SECONDS, latest) - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        card.is_due_again, card.updated_at = False, time.monotonic()
        body = {"content": card.content}
        await self._api.call("PATCH", f"/im/v1/messages/{message_id}", Wire, body)
