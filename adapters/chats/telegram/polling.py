"""The long-poll loop. An update is confirmed, by the next poll, only once the core has it."""

import asyncio
import logging
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from typing import Any, NoReturn

from telegram import CallbackQuery, Update

from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.telegram import inbound, people
from adapters.chats.telegram.api import Api, chat_errors
from adapters.chats.telegram.content import readable
from adapters.chats.telegram.drafts import STOP_UPDATE, Drafts
from imbridge.ports.chat import Click, Listener

_log = logging.getLogger(__name__)
_POLL_SECONDS = 25
_ALBUM_SECONDS = 0.7  # an album's pictures come one by one, and only one has the caption
_LONGEST_NOTICE = 200


class Poller:
    """Polls for updates, and hands each to the core."""

    def __init__(self, api: Api, drafts: Drafts, background: BackgroundCalls) -> None:
        self._api = api
        self._drafts = drafts
        self._background = background
        self._offset: int | None = None

    async def run(self, listener: Listener) -> NoReturn:
        self._api.upgrades.keep_with(listener)
        seconds = 0  # the first poll returns at once, to show that the chat is up
        while True:
            updates = await self._next_batch(seconds)
            listener.alive()
            # A full batch takes long, so other work goes on between one person's updates and the
            # next one's. One person's may be pieces of a message, which a turn must get together.
            for _, run in groupby(updates, _sender):
                await self._pass_on_all(run, listener)
                await asyncio.sleep(0)
            seconds = _POLL_SECONDS

    async def _pass_on_all(self, updates: Iterable[dict[str, Any]], listener: Listener) -> None:
        for _, group in groupby(updates, lambda update: _album(update) or update["update_id"]):
            together = list(group)
            await self._pass_on(together, listener)
            self._offset = together[-1]["update_id"] + 1

    async def _next_batch(self, seconds: int) -> list[dict[str, Any]]:
        updates = await self._api.poll(self._offset, seconds)
        # It has done its work, and after a quiet week Telegram may number updates from lower down.
        self._offset = None
        known = 0
        while len(updates) > known and _album(updates[-1]):
            known = len(updates)
            await asyncio.sleep(_ALBUM_SECONDS)
            updates = await self._api.poll(None, _POLL_SECONDS)
        return updates

    async def _pass_on(self, together: list[dict[str, Any]], listener: Listener) -> None:
        try:
            updates = [Update.de_json(_readable(update), self._api) for update in together]
            album = [m for update in updates if (m := update.message or update.edited_message)]
            edited = updates[0].edited_message is not None
            message = inbound.read(album, self._api.bot, edited=edited) if album else None
            if STOP_UPDATE in together[0]:
                message = self._drafts.stop_press(together[0])
        except (AttributeError, KeyError, TypeError, ValueError):
            # Fetching it again would fail again, and hold up every later one.
            _log.exception("skipped Telegram's unreadable update %s", together[0]["update_id"])
            return
        if message:
            await listener.accept(message)
        elif query := updates[0].callback_query:
            await self._click(query, listener)

    async def _click(self, query: CallbackQuery, listener: Listener) -> None:
        notice = None
        try:
            if query.data and not query.from_user.is_bot:
                sender = people.person(query.from_user)
                card = str(query.message.message_id) if query.message else None
                notice = await listener.click(Click(query.id, sender, query.data, card))
        finally:
            self._background.start(partial(self._answer, query.id, notice))

    async def _answer(self, query_id: str, notice: str | None) -> None:
        """The button spins until this is sent."""
        if notice and len(encoded := notice.encode("utf-16-le", "replace")) > 2 * _LONGEST_NOTICE:
            notice = encoded[: 2 * _LONGEST_NOTICE - 2].decode("utf-16-le", "ignore") + "…"
        async with best_effort("answer a click on Telegram"):
            with chat_errors():
                # A toast is gone before more than a few words can be read.
                alert = len(notice or "") > 40
                await self._api.answer_callback_query(query_id, notice, show_alert=alert)


def _readable(update: dict[str, Any]) -> dict[str, Any]:
    kinds = update.keys() & {"message", "edited_message"}
    return update | {kind: readable(update[kind]) for kind in kinds}


def _sender(update: dict[str, Any]) -> object:
    return update.get("message", {}).get("from")


def _album(update: dict[str, Any]) -> str | None:
    album: str | None = update.get("message", {}).get("media_group_id")
    return album
