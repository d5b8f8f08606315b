"""A push of a task's work: what was asked for, and what would leave the machine."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from imbridge.ports.phrase import Phrase


@dataclass(frozen=True, slots=True)
class Destination:
    """As in `git push REMOTE SOURCE:BRANCH`. The runner chooses whatever is empty."""

    remote: str = ""
    branch: str = ""
    source: str = ""  # it must name the task's work
    base: str = ""  # the branch that the work is meant for


@dataclass(frozen=True, slots=True)
class Publish:
    """A request to push a task's work, and perhaps to open a pull request for it."""

    pull_request: bool
    title: str = ""
    body: str = ""
    to: Destination = Destination()
    kind: Literal["publish"] = "publish"

    @property
    def command(self) -> str:
        """As a person would ask for it."""
        return f"pr: {self.title}" if self.title else "pr" if self.pull_request else "push"


def combined(wishes: Iterable[Publish | None]) -> Publish | None:
    """As one, since a push and a pull request are often asked for one after the other."""
    result = None
    for wish in filter(None, wishes):
        before = result or wish
        result = Publish(
            wish.pull_request or before.pull_request,
            wish.title or before.title,
            wish.body or before.body,
            before.to if wish.to == Destination() else wish.to,
        )
    return result


@dataclass(frozen=True, slots=True)
class OutgoingCommit:
    """One commit of a push."""

    id: str
    subject: str


@dataclass(frozen=True, slots=True)
class OutgoingFile:
    """A file that some commit of a push changes, with the lines of them all."""

    path: str
    insertions: int = 0
    deletions: int = 0
    in_patch: bool = True  # not if it is binary, very large or named like a secret file


@dataclass(frozen=True, slots=True)
class Contents:
    """Everything in some commits."""

    commits: tuple[OutgoingCommit, ...]  # oldest first
    files: tuple[OutgoingFile, ...]
    patch: bytes = field(repr=False)  # each commit's message and diff
    submodules: tuple[str, ...] = ()  # those that it points at another commit
    large_files: tuple[str, ...] = ()  # the ids of Git LFS's objects


@dataclass(frozen=True, slots=True)
class Outgoing:
    """A push that is ready. No later change to the task alters it."""

    remote: str
    address: str  # that it goes to, without any login
    base: str
    branch: str
    commit: str
    previous: str  # where the remote's branch stands; empty if there is none
    tree: str
    contents: Contents
    forced: bool = False  # it replaces `previous`, which this task pushed
    owners_files: tuple[str, ...] = ()  # they hold unpublished work that the task did not do
    notes: tuple[Phrase, ...] = ()
    warnings: tuple[Phrase, ...] = ()
    template: str = ""  # the repository's, for a pull request's description
    own_commit: str = ""  # `commit`, before it was put on top of other people's
