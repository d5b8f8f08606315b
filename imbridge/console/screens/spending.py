"""Spending by day, person and project."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from imbridge.access.rights import Access
from imbridge.common.values import Member
from imbridge.console.visit import Page, Visit
from imbridge.ports.phrase import phrase
from imbridge.store import Store
from imbridge.store.usage import Spent
from imbridge.util.clock import Clock

_PERIODS = (7, 30)  # days


@dataclass(frozen=True, slots=True)
class Bar:
    """One bar of the chart, and one row of its table."""

    label: str
    spent: Spent
    share: float  # of the largest


class SpendingScreen:
    """An approver sees everyone's. Anyone else sees their own, by day."""

    def __init__(self, store: Store, access: Access, clock: Clock) -> None:
        self._store = store
        self._access = access
        self._clock = clock

    async def show(self, visit: Visit) -> Page:
        sees_all = self._access.is_approver(visit.member)
        count = visit.number("days") if visit.number("days") in _PERIODS else _PERIODS[0]
        by = visit.text("by") if sees_all and visit.text("by") in ("person", "project") else "day"
        today = date.fromtimestamp(self._clock.now())
        days = [today - timedelta(days=ago) for ago in reversed(range(count))]
        rows = self._store.spending.since(days[0])
        if by == "day":
            own = "all" if sees_all else f"person {visit.member.id}"
            daily = {day: spent for day, account, spent in rows if account == own}
            sums = {day.isoformat(): daily.get(day, Spent()) for day in days}
        else:
            accounts = {account for _, account, _ in rows if account.startswith(f"{by} ")}
            sums = {self._name(a): _sum(s for _, each, s in rows if each == a) for a in accounts}
        total = _sum(sums.values())
        # Not every agent reports a cost, and a `!` command has no tokens.
        measure = "cost_usd" if total.cost_usd else "tokens" if total.tokens else "turns"
        largest = max((getattr(spent, measure) for spent in sums.values()), default=0) or 1
        bars = [Bar(name, each, getattr(each, measure) / largest) for name, each in sums.items()]
        if by != "day":
            bars.sort(key=lambda bar: (-bar.share, bar.label))
        values = {"bars": bars, "total": total, "measure": measure, "by": by, "days": count}
        return Page("spending", phrase("Spending"), {**values, "periods": _PERIODS})

    def _name(self, account: str) -> str:
        kind, _, name = account.partition(" ")
        chat, _, user_id = name.partition(":")
        known = self._store.people.name(Member(chat, user_id)) if kind == "person" else ""
        return f"{known} ({name})" if known else name


def _sum(amounts: Iterable[Spent]) -> Spent:
    each = list(amounts)
    turns, tokens = sum(spent.turns for spent in each), sum(spent.tokens for spent in each)
    return Spent(turns, tokens, sum(spent.cost_usd for spent in each))
