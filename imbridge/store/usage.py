"""What each person and project has spent on each day, by the machine's calendar."""

from dataclasses import dataclass
from datetime import date

from imbridge.ports.agent import Usage
from imbridge.store.database import Database


@dataclass(frozen=True, slots=True)
class Spent:
    """What was spent on one day."""

    turns: int = 0
    tokens: int = 0
    cost_usd: float = 0


class Spending:
    """The table of daily spending."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, person: str, project: str, usage: Usage) -> None:
        for account in (f"person {person}", f"project {project}", "all"):
            self._db.run(
                "INSERT INTO usage VALUES (?, ?, 1, ?, ?) ON CONFLICT DO UPDATE SET"
                " turns = turns + 1, tokens = tokens + excluded.tokens,"
                " cost_usd = cost_usd + excluded.cost_usd",
                *(self._day(), account, usage.tokens, usage.cost_usd or 0),
            )

    def by_person(self, person: str) -> Spent:
        return self._today(f"person {person}")

    def by_project(self, project: str) -> Spent:
        return self._today(f"project {project}")

    def in_all(self) -> Spent:
        return self._today("all")

    def since(self, first: date) -> list[tuple[date, str, Spent]]:
        """By day and account. An account is "all", "person CHAT:ID" or "project NAME"."""
        statement = "SELECT day, account, turns, tokens, cost_usd FROM usage WHERE day >= ?"
        rows = self._db.run(statement, first.isoformat())
        return [(date.fromisoformat(day), account, Spent(*spent)) for day, account, *spent in rows]

    def _day(self) -> str:
        return date.fromtimestamp(self._db.clock.now()).isoformat()

    def _today(self, account: str) -> Spent:
        statement = "SELECT turns, tokens, cost_usd FROM usage WHERE day = ? AND account = ?"
        rows = self._db.run(statement, self._day(), account)
        return Spent(*rows[0]) if rows else Spent()

    def prune(self, before: float) -> None:
        self._db.run("DELETE FROM usage WHERE day < ?", date.fromtimestamp(before).isoformat())
