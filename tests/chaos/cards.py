"""No card may keep its buttons, except a copy that the bridge cannot know of, until its click."""

import time
from collections import defaultdict
from contextlib import suppress

from tests.team import eventually

_RECEIPT_SECONDS = 3  # from a card's arrival until a busy bridge has stored its id
_QUIET_SECONDS = 90


class LeftCards:
    """Notes each moment at which the bridge may have missed a receipt."""

    def __init__(self, chats):
        self.clicked = 0
        self._drops = defaultdict(list)  # by chat and room
        self._ends = []
        for chat in chats:
            chat.next_fault = self._noting_drops(chat, chat.next_fault)

    def note_end_of_bridge(self):
        self._ends.append(time.monotonic())

    async def breaches(self, jobs):
        """With the bridge running, and no more faults to come."""
        cards = [(job, card) for job in jobs for card in job.cards]
        known = [(job, card) for job, card in cards if not self._is_in_doubt(job.chat, card)]
        found = await _with_buttons(known, "though its id was known")
        left = [(job, card) for job, card in cards if card.buttons]
        self.clicked = len(left)
        for job, card in left:
            await job.chat.click(job.user, card, "Deny")
        return found + await _with_buttons(left, "after a click")

    def _noting_drops(self, chat, next_fault):
        def noted(room):
            if (fault := next_fault(room)) == "drop":
                self._drops[chat.name, room].append(time.monotonic())
            return fault

        return noted

    def _is_in_doubt(self, chat, card):
        dropped = any(
            0 <= card.at - at < _RECEIPT_SECONDS for at in self._drops[chat.name, card.room]
        )
        return dropped or any(abs(at - card.at) < _RECEIPT_SECONDS for at in self._ends)


async def _with_buttons(cards, when):
    with suppress(TimeoutError):
        await eventually(lambda: not any(card.buttons for _, card in cards), _QUIET_SECONDS)
    return [
        f"A card of {job.person} kept its buttons {when}." for job, card in cards if card.buttons
    ]
