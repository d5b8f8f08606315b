"""Tell which of the bot's messages a person quoted."""

import time
from collections import deque
from dataclasses import dataclass

from adapters.chats.dingtalk.inbound import Incoming
from adapters.chats.dingtalk.render import preview
from imbridge.ports.chat import MessageRef, Place

_REMEMBERED = 2_000
_CLOCK_SKEW_SECONDS = 10
_RECEIPT_SECONDS = 120  # a card that has had none for this long is forgotten


@dataclass(frozen=True, slots=True)
class Sent:
    """The record of one message that the bot sent."""

    ref: MessageRef
    at: float
    title: str
    quoted_as: str  # the id that a quote will carry; a webhook does not reveal it


class SentLog:
    """The bot's recent messages, for matching quotations to them."""

    def __init__(self) -> None:
        self._sent: deque[Sent] = deque(maxlen=_REMEMBERED)
        self._without_receipt: dict[MessageRef, float] = {}  # cards, and when each was first tried

    def expect_card(self, ref: MessageRef) -> None:
        """People may quote it before the receipt says how a quote will name it."""
        now, cards = time.time(), self._without_receipt.items()
        self._without_receipt = {card: at for card, at in cards if now - at < _RECEIPT_SECONDS}
        self._without_receipt.setdefault(ref, now)

    def add(self, sent: Sent) -> None:
        self._without_receipt.pop(sent.ref, None)
        self._sent.append(sent)

    def quoted_by(self, incoming: Incoming) -> str | None:
        """The id of the quoted message: exact if there is one, else by its time and opening."""
        replied, key = incoming.text.replied_msg, incoming.original_process_query_key
        if replied is None or replied.sender_id != incoming.chatbot_user_id:
            return (replied and replied.msg_id) or key
        here = [sent for sent in self._sent if sent.ref.place == incoming.place]
        if exact := next((sent for sent in here if sent.quoted_as == key), None):
            return exact.ref.id
        opening, at = preview(replied.words), replied.created_at / 1000
        if replied.msg_type == "interactiveCard" and (card := self._only_card(incoming.place, at)):
            return card.id
        near = [s for s in here if not s.quoted_as and abs(s.at - at) < _CLOCK_SKEW_SECONDS]
        best = min(near, key=lambda s: (s.title not in opening, abs(s.at - at)), default=None)
        return best.ref.id if best else key or replied.msg_id or None

    def _only_card(self, place: Place, at: float) -> MessageRef | None:
        """The card without a receipt that can have appeared at that time, if there is just one."""
        cards = [
            card
            for card, tried_at in self._without_receipt.items()
            if card.place == place and -_CLOCK_SKEW_SECONDS < at - tried_at < _RECEIPT_SECONDS
        ]
        return cards[0] if len(cards) == 1 else None
