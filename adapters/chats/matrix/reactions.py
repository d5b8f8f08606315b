"""Keep the bot's reactions on a card the same as the card's buttons."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from uuid import uuid4

from adapters.chats.matrix.api import Api
from adapters.chats.shared.background import BackgroundCalls
from imbridge.ports.chat import ChatError, MessageRef, Refused, RetryAfter

_log = logging.getLogger(__name__)
_PAUSE_SECONDS = 3
_MOST_TRIES = 100


class Reactions:
    """A card works without them, so their failures never become the card's."""

    def __init__(self, api: Api, background: BackgroundCalls) -> None:
        self._api = api
        self._background = background
        self._wanted: dict[MessageRef, Sequence[str]] = {}  # of the cards being worked on

    async def show(self, card: MessageRef, keys: Sequence[str]) -> None:
        """Each reaction counts against the server's rate limit. What it holds up follows later."""
        busy = card in self._wanted
        self._wanted[card] = keys
        if busy:
            return
        tried = asyncio.Event()
        self._background.start(partial(self._keep_trying, card, tried))
        await tried.wait()

    async def _keep_trying(self, card: MessageRef, tried: asyncio.Event) -> None:
        try:
            for _ in range(_MOST_TRIES):
                if (pause := await self._try(card)) is None:
                    return
                tried.set()
                await asyncio.sleep(pause)
            _log.warning("gave up on the reactions of card %s", card.id)
        finally:
            del self._wanted[card]
            tried.set()

    async def _try(self, card: MessageRef) -> float | None:
        """Returns the seconds until the next try, if one is needed."""
        keys = self._wanted[card]
        try:
            await self._match(card, keys)
        except Refused as refusal:
            _log.warning("could not change the reactions of card %s: %s", card.id, refusal)
        except ChatError as error:
            return error.seconds if isinstance(error, RetryAfter) else _PAUSE_SECONDS
        return None if self._wanted[card] == keys else 0

    async def _match(self, card: MessageRef, keys: Sequence[str]) -> None:
        room = card.place.room
        placed = {
            event.relation.key: event.event_id
            async for event in self._api.related(room, card.id, "m.annotation")
            if event.sender == self._api.user_id
        }
        for key in keys:
            if key not in placed:
                relation = {"rel_type": "m.annotation", "event_id": card.id, "key": key}
                await self._api.send(room, "m.reaction", {"m.relates_to": relation}, uuid4().hex)
        for key, event_id in placed.items():
            if key not in keys:
                await self._api.redact(room, event_id)
