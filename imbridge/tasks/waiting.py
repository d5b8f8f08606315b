"""How many turns may wait for people. Each one keeps its agent in memory."""

from collections import Counter
from collections.abc import Collection

from imbridge.common.values import Member
from imbridge.config.model import Limits
from imbridge.ports.phrase import Phrase, phrase
from imbridge.turn.active import ActiveTurn

_SHARED = 2 / 3  # of `waiting_turns`; the rest is kept for people who have no turn


class WaitingTurns:
    """The turns that wait at one moment, counted against their limits."""

    def __init__(self, turns: Collection[ActiveTurn], limits: Limits) -> None:
        self._limits = limits
        self._open = Counter(turn.request.member.id for turn in turns)
        self._waiting = Counter(turn.request.member.id for turn in turns if turn.waiting)
        self._in_all = self._waiting.total()

    def allow(self, member: Member) -> bool:
        """Whether this person's next turn may start. Like their others, it may come to wait."""
        limits, own = self._limits, self._open[member.id]
        if self._waiting[member.id] and own >= limits.waiting_turns_per_person:
            return False
        return self._in_all < limits.waiting_turns * (_SHARED if own else 1)

    def why_queued(self, member: Member) -> Phrase:
        if own := self._waiting[member.id]:
            return phrase(
                "Queued, because {count} of your turns are waiting, and each keeps an agent "
                "running. Have their cards decided, or `stop` one. `status` has the codes.",
                count=own,
            )
        return phrase(
            "Queued, because {count} turns are waiting for people. It starts when there are fewer.",
            count=self._in_all,
        )
