"""What became of a task's changes."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Delivery:
    """What one turn added to the task's branch in the owner's repository."""

    branch: str
    files: tuple[str, ...]
    insertions: int
    deletions: int
    withheld: tuple[str, ...] = ()  # untracked secret files, which are never committed
    repositories: tuple[str, ...] = ()  # made by the agent inside the copy, and not committed


@dataclass(frozen=True, slots=True)
class Synced:
    files: tuple[str, ...]  # brought in from the owner's directory
    conflicts: tuple[str, ...] = ()  # left with both sides in them, for the agent to resolve
