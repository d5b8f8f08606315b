"""What became of a task's changes."""

from dataclasses import dataclass, field
from typing import Literal

from imbridge.ports.phrase import Phrase


@dataclass(frozen=True, slots=True)
class Labels:
    """What a delivery's branch and commit are named with."""

    branch: str = ""  # unless the agent has made one, or the task has one already
    trailer: str = ""
    request: str = ""  # only searched for the id of a ticket


NO_LABELS = Labels()


@dataclass(frozen=True, slots=True)
class Total:
    """The size of all of a task's own changes."""

    files: int
    insertions: int
    deletions: int


@dataclass(frozen=True, slots=True)
class Delivery:
    """What one turn added to the task's branch in the owner's repository."""

    branch: str
    files: tuple[str, ...]
    insertions: int
    deletions: int
    withheld: tuple[str, ...] = ()  # untracked secret files, which are never committed
    repositories: tuple[str, ...] = ()  # made by the agent inside the copy, and not committed
    notes: tuple[Phrase, ...] = ()  # how the commit differs from one made by the owner
    # These two are about the task, and not about this turn.
    total: Total | None = field(default=None, compare=False)  # None in its first delivery
    has_remote: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class WorkingTree:
    """The files of a task's copy, as they would be committed now."""

    id: str  # of the git tree
    changed: bool  # since the last delivery


@dataclass(frozen=True, slots=True)
class Checked:
    """The result of a project's `check`."""

    command: str
    outcome: Literal["passed", "failed", "not run"]
    why: Phrase | None = None  # a sentence, unless it passed
    output: str = ""  # its end
    tree: str = ""  # the `WorkingTree.id` that it ran on; empty if it did not run, or in no copy


@dataclass(frozen=True, slots=True)
class Synced:
    """The result of bringing the owner's changes into a task's copy."""

    files: tuple[str, ...]  # brought in from the owner's directory
    conflicts: tuple[str, ...] = ()  # left with both sides in them, for the agent to resolve
    notes: tuple[Phrase, ...] = ()


@dataclass(frozen=True, slots=True)
class Undone:
    """The result of undoing a turn's changes."""

    files: tuple[str, ...]  # those that are as they were again
    commit: str  # holds the work that was taken back, in the copy and in the owner's repository


@dataclass(frozen=True, slots=True)
class LeftRunning:
    """A process that an agent has left running, such as a server."""

    command: str
    ports: tuple[int, ...] = ()  # those that it and its children listen on
    shared_network: bool = True  # if not, its ports are in no other task's way
