"""Keep the bot's reactions on a card the same as the card's buttons."""

import asyncio
import json
import logging
from collections.abc import Sequence
from functools import partial
from uuid import uuid4

from adapters.chats.matrix.api import Api
from adapters.chats.shared.background import BackgroundCalls
from imbridge.ports.chat import ChatError, Listener, MessageRef, Place, Refused, RetryAfter

_log = logging.getLogger(__name__)
_PAUSE_SECONDS = 3
_MOST_TRIES = 100


class Reactions:
    """A card works without them, so their failures never become the card's."""

    def __init__(self, api: Api, background: BackgroundCalls) -> None:
        self._api = api
        self._background = background
        self._wanted: dict[MessageRef, Sequence[str]] = {}  # of the cards being worked on
        self._listener: Listener | None = None
        self._saved = "[]"

    def resume(self, listener: Listener) -> None:
        """Go on removing those that a rate limit held up until the last run ended."""
        if self._listener:
            return
        self._listener, self._saved = listener, listener.recall(self._name) or "[]"
        for room, event_id in json.loads(self._saved):
            if (card := MessageRef(Place(room), event_id)) not in self._wanted:
                self._wanted[card] = ()
                self._background.start(partial(self._keep_trying, card, asyncio.Event()))
        self._save()

    async def show(self, card: MessageRef, keys: Sequence[str]) -> None:
        """Each reaction counts against the server's rate limit. What it holds up follows later."""
        busy = card in self._wanted
        self._wanted[card] = keys
        if not busy:
            tried = asyncio.Event()
            self._background.start(partial(self._keep_trying, card, tried))
            await tried.wait()
        self._save()

    @property
    def _name(self) -> str:
        return f"ended cards:{self._api.user_id}"

    def _save(self) -> None:
        """The core takes an ended card's edit as done, and will not ask again."""
        ended = [(card.place.room, card.id) for card, keys in self._wanted.items() if not keys]
        if self._listener and (text := json.dumps(ended)) != self._saved:
            self._listener.remember(self._name, text)
            self._saved = text

    async def _keep_trying(self, card: MessageRef, tried: asyncio.Event) -> None:
        try:
            for _ in range(_MOST_TRIES):
                if (pause := await self._try(card)) is None:
                    break
                tried.set()
                await asyncio.sleep(pause)
            else:
                _log.warning("gave up on the reactions of card %s", card.id)
        finally:
            del self._wanted[card]
            tried.set()
        self._save()  # not if it was cancelled: the next run goes on with it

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
