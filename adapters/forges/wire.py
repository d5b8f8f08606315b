"""The shapes that GitHub's API has, and that Gitea's has copied. Only what is used is named."""

from dataclasses import dataclass
from datetime import datetime

from imbridge.ports.forge import Comment, FailedCheck, PullRequest, Repository, Verdict

_VERDICTS: dict[str, Verdict] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes requested",
    "REQUEST_CHANGES": "changes requested",
}


@dataclass(frozen=True, slots=True)
class User:
    """An account. One that was deleted arrives as null."""

    login: str


def login(user: User | None) -> str:
    return user.login if user else "ghost"


@dataclass(frozen=True, slots=True)
class Permissions:
    """What the token's account may do in a repository."""

    push: bool = True


@dataclass(frozen=True, slots=True)
class Repo:
    """A repository."""

    id: int
    default_branch: str = ""
    permissions: Permissions | None = None

    def value(self) -> Repository:
        return Repository(self.default_branch, not self.permissions or self.permissions.push)


@dataclass(frozen=True, slots=True)
class Branch:
    """One side of a pull request."""

    ref: str
    sha: str
    label: str = ""
    repo: Repo | None = None  # None for a fork that was deleted


@dataclass(frozen=True, slots=True)
class Pull:
    """A pull request."""

    number: int
    html_url: str
    state: str
    title: str
    head: Branch
    base: Branch
    user: User | None = None
    body: str | None = None
    merged_at: str | None = None
    mergeable_state: str = ""  # GitHub's alone

    def value(self) -> PullRequest:
        head, base = self.head, self.base
        here = head.repo and base.repo and head.repo.id == base.repo.id
        return PullRequest(
            self.number,
            self.html_url,
            "merged" if self.merged_at else "open" if self.state == "open" else "closed",
            login(self.user),
            self.title,
            self.body or "",
            # Once a branch is deleted, Gitea has its name only in the label.
            head.label if head.ref.startswith("refs/pull/") else head.ref,
            head.sha,
            base.ref,
            fork_ref=None if here else f"refs/pull/{self.number}/head",
            conflicts=self.mergeable_state == "dirty",
        )


@dataclass(frozen=True, slots=True)
class Note:
    """A comment on the pull request, or on a line of it."""

    id: int
    created_at: datetime
    body: str = ""
    user: User | None = None
    path: str = ""
    line: int | None = None  # GitHub's; None once the line has changed
    original_line: int | None = None

    def dated(self, kind: str) -> tuple[datetime, Comment]:
        line = self.line or self.original_line
        place = f"{self.path}:{line}" if self.path and line else self.path
        return self.created_at, Comment(f"{kind} {self.id}", login(self.user), self.body, place)


@dataclass(frozen=True, slots=True)
class Review:
    """A review. Its comments on lines are listed apart."""

    id: int
    state: str
    body: str | None = None
    user: User | None = None
    submitted_at: datetime | None = None
    comments_count: int = 0  # Gitea's alone

    @property
    def is_published(self) -> bool:
        """Its author sees a draft too, and Gitea lists a request for a review as one."""
        return self.state not in ("PENDING", "REQUEST_REVIEW")

    def dated(self) -> list[tuple[datetime, Comment]]:
        verdict = _VERDICTS.get(self.state)
        if not (self.is_published and self.submitted_at and (verdict or self.body)):
            return []
        said = Comment(f"review {self.id}", login(self.user), self.body or "", verdict=verdict)
        return [(self.submitted_at, said)]


def oldest_first(dated: list[tuple[datetime, Comment]]) -> list[Comment]:
    return [comment for _, comment in sorted(dated, key=lambda each: each[0])]


@dataclass(frozen=True, slots=True)
class Status:
    """What a service has reported about a commit."""

    id: int
    context: str
    state: str = ""  # GitHub's word
    status: str = ""  # Gitea's
    description: str | None = None
    target_url: str | None = None

    @property
    def failed(self) -> bool:
        return (self.state or self.status) in ("failure", "error")

    def value(self) -> FailedCheck:
        return FailedCheck(
            f"status {self.id}", self.context, self.target_url or "", self.description or ""
        )


@dataclass(frozen=True, slots=True)
class Run:
    """A run of a workflow, or one of its jobs."""

    id: int
    name: str | None = None
    conclusion: str | None = None  # None while it runs
    html_url: str | None = None

    @property
    def failed(self) -> bool:
        return self.conclusion in ("failure", "timed_out", "startup_failure")
