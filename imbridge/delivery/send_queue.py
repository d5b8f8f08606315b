"""Which of a chat's waiting entries go next."""

import asyncio
import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from imbridge.delivery.pacing import Pacer, Quotas
from imbridge.ports.chat import MessageRef
from imbridge.store.outbox import OutboxEntry, Priority
from imbridge.util.clock import monotonic

# Requests under way, by kind. None waits for one of another kind, and a file is in memory only
# while it is sent.
_MOST_AT_ONCE = {"card": 24, "card's file": 2, "post": 12, "edit": 8, "file": 4, "large file": 2}
_LARGE_FILE = 2**20  # bytes
_UNPACED = Pacer(())


@dataclass(eq=False, slots=True)
class PendingSend:
    """An entry on its way. `arrival` is its last message, or None if it will never arrive."""

    entry: OutboxEntry
    arrival: asyncio.Future[MessageRef | None]
    file: bytes | None = None  # only if it is not in the spool
    file_size: int = 0
    sent: int = 0
    tried_at: float | None = None  # when the latest try began
    withdrawn: bool = False  # set it to stop further tries
    refusal: str = ""  # why the platform will not take it
    was_in_doubt: bool = False  # a try may have made a copy of which no receipt told
    under_way: bool = False
    not_before: float = 0
    # Of the part that is being sent:
    failures: int = 0
    lost_receipts: int = 0
    in_doubt_since: float | None = None  # it may have arrived after this time
    others_sent: int = 0  # how many messages the chat had taken at its latest failure
    failures_alone: int = 0  # those between which the chat took other messages

    @property
    def uploads_next(self) -> bool:
        return self.sent == len(self.entry.parts)

    @property
    def is_card(self) -> bool:
        return self.entry.rank == Priority.CARD

    @property
    def kind(self) -> str:
        if self.is_card:
            return "card's file" if self.uploads_next else "card"
        if self.uploads_next:
            return "large file" if self.file_size >= _LARGE_FILE else "file"
        return "edit" if self.entry.revises else "post"

    def begin_part(self, sent: int) -> None:
        self.sent, self.in_doubt_since = sent, None
        self.failures = self.failures_alone = self.lost_receipts = 0


class SendQueue:
    """Cards go first in all rooms, then answers. A task's messages keep their order."""

    def __init__(self, quotas: Quotas) -> None:
        self._quotas = quotas
        self._waiting: dict[PendingSend, Hashable] = {}  # oldest first, each with its sequence
        self._under_way: dict[PendingSend, tuple[Hashable, Pacer]] = {}
        self._held_until: dict[Hashable, float] = {}
        self._by_pacer: Counter[Pacer] = Counter()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, pending: PendingSend) -> None:
        entry = pending.entry
        # What keeps its order: the edits of one message, and a task's messages in one room.
        name = entry.revises or entry.task or entry.id
        self._waiting[pending] = entry.address.room, bool(entry.revises), name

    def remove(self, pending: PendingSend) -> None:
        del self._waiting[pending]

    def let_others_pass(self, pending: PendingSend) -> None:
        self._waiting[pending] = pending.entry.id

    def hold_room(self, pending: PendingSend, seconds: float) -> None:
        """After a failure, hold back the room's other requests of this kind too."""
        pending.not_before = monotonic() + seconds
        self._held_until[self._under_way[pending][0]] = pending.not_before

    def waits_for(self, pacer: Pacer) -> bool:
        """Whether an entry needs this quota now, so that status must not take it."""
        return self._by_pacer[pacer] > 0

    def take_ready(self) -> tuple[list[PendingSend], float]:
        """Those to try now, until `release`; and the seconds after which to ask again."""
        ready, soonest, now = [], math.inf, monotonic()
        busy = {line for line, _ in self._under_way.values()}
        kinds = Counter(pending.kind for pending in self._under_way)
        self._by_pacer.clear()
        for pending in self._candidates():
            entry, kind = pending.entry, pending.kind
            pacer = self._quotas.pacer(entry.address.place, edit=bool(entry.revises))
            pacer = _UNPACED if pending.withdrawn else pacer
            line = entry.address.room, kind  # has one request under way at a time
            if pending.not_before > now:
                soonest = min(soonest, pending.not_before - now)
            elif line in busy or kinds[kind] >= _MOST_AT_ONCE[kind]:
                self._by_pacer[pacer] += not pending.uploads_next
            elif delay := max(pacer.delay(), self._held_until.get(line, 0) - now):
                soonest = min(soonest, delay)
                self._by_pacer[pacer] += 1
            else:
                pacer.begin()
                pending.under_way, self._under_way[pending] = True, (line, pacer)
                self._held_until.pop(line, None)
                busy.add(line)
                kinds[kind] += 1
                ready.append(pending)
        return ready, soonest

    def release(self, pending: PendingSend) -> None:
        pending.under_way = False
        self._under_way.pop(pending)[1].end()

    def _candidates(self) -> list[PendingSend]:
        """The first of each sequence, which a card behind it gives its own rank."""
        first: dict[Hashable, PendingSend] = {}
        ranks: dict[PendingSend, Priority] = {}
        for pending, sequence in self._waiting.items():
            head = first.setdefault(sequence, pending)
            if pending.is_card and not head.is_card and (head.failures or head.uploads_next):
                # Someone has to decide, and this could take minutes.
                head = first.setdefault((sequence, Priority.CARD), pending)
            ranks[head] = min(pending.entry.rank, ranks.get(head, pending.entry.rank))
        return sorted((each for each in ranks if not each.under_way), key=ranks.__getitem__)
