"""Each task's pull request, and what has come back from it."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from imbridge.common.values import Address, Member
from imbridge.ports.chat import Quote
from imbridge.store.database import Database
from imbridge.store.serialization import dump, load


@dataclass(frozen=True, slots=True)
class StoredPullRequest:
    """A task's pull request. It is stored as "opening" before the forge is asked to open it."""

    task: str
    project: str
    member: Member  # who asked for it
    address: Address  # where its news goes
    site: str
    repository: str
    head_branch: str
    base_branch: str
    state: Literal["opening", "open", "merged", "closed"] = "opening"
    since: float = 0  # when it entered that state
    number: int = 0  # while it is opening: that of the branch's previous one, if any
    label: str = ""  # "#12"
    url: str = ""
    head_commit: str = ""  # as last pushed, or as last seen on the forge
    pushed_commit: str = ""  # as last pushed
    adopted: bool = False  # the task started from it, so its branch is not the task's own
    from_fork: bool = False  # then its branch is not on this remote, and cannot be pushed to
    fix_tries: int = 0  # how often the agent was set to a failed check without being asked
    fixed_commit: str = ""  # the head at the last of those times
    cleaned_up: bool = False


class StoredPullRequests:
    """The tables of pull requests and of their news."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, task: str) -> StoredPullRequest | None:
        body = self._db.value("SELECT body FROM pull_requests WHERE task = ?", task)
        return load(StoredPullRequest, body) if body else None

    def save(self, pull: StoredPullRequest) -> None:
        self._db.run(
            "INSERT INTO pull_requests VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET done = excluded.done, body = excluded.body",
            *(pull.task, pull.cleaned_up, dump(pull)),
        )

    def remove(self, task: str) -> None:
        """With its news."""
        self._db.run("DELETE FROM pull_requests WHERE task = ?", task)

    def unfinished(self, project: str) -> list[str]:
        """The tasks whose pull request has not ended, or has not been cleaned up after."""
        rows = self._db.run("SELECT body FROM pull_requests WHERE NOT done")
        pulls = (load(StoredPullRequest, body) for (body,) in rows)
        return [pull.task for pull in pulls if pull.project == project]

    def known_news(self, task: str) -> set[str]:
        rows = self._db.run("SELECT key FROM pull_request_news WHERE task = ?", task)
        return {key for (key,) in rows}

    def add_news(self, task: str, key: str, quote: Quote | None = None) -> None:
        """The quote is for the agent. Without one, this only notes that the news was told."""
        statement = "INSERT OR IGNORE INTO pull_request_news (task, key, quote) VALUES (?, ?, ?)"
        self._db.run(statement, task, key, quote and dump(quote))

    def forget_news(self, task: str, key: str) -> None:
        self._db.run("DELETE FROM pull_request_news WHERE task = ? AND key = ?", task, key)

    def quotes(self, task: str) -> dict[str, Quote]:
        """By key, oldest first."""
        return self._quotes(task, heard_too=True)

    def take_unheard(self, task: str, most: int) -> tuple[list[Quote], int]:
        """The oldest that the agent has not been given, and how many are left after those."""
        unheard = self._quotes(task, heard_too=False)
        statement = "UPDATE pull_request_news SET heard = 1 WHERE task = ? AND key = ?"
        for key in [*unheard][:most]:
            self._db.when_possible(partial(self._db.run, statement, task, key))
        return [*unheard.values()][:most], max(len(unheard) - most, 0)

    def repeat_quotes(self, task: str) -> None:
        """Unless some have not been given yet."""
        if not self._quotes(task, heard_too=False):
            self._db.run("UPDATE pull_request_news SET heard = 0 WHERE task = ?", task)

    def drop_quote(self, task: str, key: str) -> None:
        statement = "UPDATE pull_request_news SET quote = NULL WHERE task = ? AND key = ?"
        self._db.run(statement, task, key)

    def drop_heard_quotes(self, task: str) -> None:
        self._db.run("UPDATE pull_request_news SET quote = NULL WHERE task = ? AND heard", task)

    def _quotes(self, task: str, *, heard_too: bool) -> dict[str, Quote]:
        rows = self._db.run(
            "SELECT key, quote FROM pull_request_news"
            " WHERE task = ? AND quote IS NOT NULL AND heard <= ? ORDER BY number",
            *(task, heard_too),
        )
        return {key: load(Quote, quote) for key, quote in rows}
