"""Take the buttons off a card's copy that only a click can reveal, also after a restart."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from imbridge.common.codes import unique_id
from imbridge.common.values import Member
from imbridge.store import Store, StoreError
from imbridge.store.outbox import OutboxEntry, StrayCard


class StrayCopies:
    """A card is noted from before its post, until a receipt shows that there is one copy."""

    def __init__(self, store: Store, send: Callable[[OutboxEntry], None]) -> None:
        self._store = store
        self._send = send

    def note(self, nonce: str, card: StrayCard) -> None:
        self._store.when_possible(partial(self._store.outbox.save_stray, nonce, card))

    def forget(self, nonce: str) -> None:
        self._store.when_possible(partial(self._store.outbox.remove_stray, nonce))

    def end(self, nonce: str, message_id: str, clicker: Member, *, is_approver: bool) -> None:
        """A client can name any message, so the click must be by one who could have decided."""
        with suppress(StoreError):
            card = self._store.outbox.stray(nonce)
            if not card or card.ending.address.chat != clicker.chat:
                return
            if is_approver or clicker.id == card.answerer:
                self._send(replace(card.ending, id=unique_id(), revises=message_id))
