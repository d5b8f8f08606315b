"""A forge keeps a repository's pull requests. Nothing here can merge, approve or comment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

State = Literal["open", "merged", "closed"]
Verdict = Literal["approved", "changes requested"]


class ForgeError(Exception):
    """The forge refused. The text is its own reason, and holds no token."""


class BadToken(ForgeError):
    """The token is wrong, revoked or expired."""


class Forbidden(ForgeError):
    """The token lacks a right."""


class NotFound(ForgeError):
    """It does not exist, or the token may not see it."""


class NoAnswer(ForgeError):
    """The request may have been carried out, or not."""


class RateLimited(ForgeError):
    """The request was not carried out, and the forge wants no other for this long."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"rate limited for {seconds:.0f} s")
        self.seconds = seconds


@dataclass(frozen=True, slots=True)
class Repository:
    """A repository, as the token's account sees it."""

    default_branch: str
    can_push: bool


@dataclass(frozen=True, slots=True)
class PullRequest:
    """A pull request, or in GitLab's words a merge request."""

    number: int
    url: str
    state: State
    author: str
    title: str
    body: str
    head_branch: str
    head_commit: str
    base_branch: str
    fork_ref: str | None = None  # if its branch is in a fork: the ref that mirrors it here
    conflicts: bool = False  # only if the forge is sure


@dataclass(frozen=True, slots=True)
class Comment:
    """A comment or a review. Anyone may have written it."""

    id: str  # unique within its pull request
    author: str
    text: str
    place: str = ""  # "PATH:LINE" or "PATH", if it is about a file
    verdict: Verdict | None = None


@dataclass(frozen=True, slots=True)
class FailedCheck:
    """One run of a CI job, or an outside service's report."""

    id: str  # another run of the same job has another
    name: str
    url: str = ""
    summary: str = ""
    job: int | None = None  # if the forge itself ran it, and so has its log


class Forge(Protocol):
    """One repository. A method tries once, and raises `ForgeError`.

    The token goes only to the forge's own address. Reading again what has not changed is a
    conditional request, where the forge supports those.
    """

    async def repository(self) -> Repository: ...

    async def find(self, head_branch: str) -> PullRequest | None:
        """The open pull request from this branch of the repository, or else the last one."""

    async def open(
        self, head_branch: str, base_branch: str, title: str, body: str, *, draft: bool
    ) -> PullRequest:
        """Nothing in the title or the body acts as a command to the forge."""

    async def get(self, number: int) -> PullRequest: ...

    async def comments(self, number: int) -> Sequence[Comment]:
        """All that have been published, oldest first."""

    async def failed_checks(self, pull: PullRequest) -> Sequence[FailedCheck]:
        """Those of its head commit."""

    async def log(self, job: int) -> str:
        """The end of a job's log, as plain text."""

    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class ForgeAddress:
    """Where a repository is, and the token for it."""

    site: str  # the root of the forge's web pages, with no slash at its end
    repository: str  # "OWNER/NAME", or more levels where the forge has them
    token: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ForgePlugin:
    """What an entry point in `imbridge.forges` names. Importing it is cheap."""

    create: Callable[[ForgeAddress], Forge]
    hosts: tuple[str, ...]  # globs for the hosts that are known to be of this kind
    git_user: str  # the name that goes with the token, when git speaks HTTP
    pull_path: str  # what stands between the repository and the number, in a link
    sign: str = "#"  # what people write before the number
