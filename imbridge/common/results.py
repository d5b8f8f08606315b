"""What a program is told about its task, and about its card."""

from dataclasses import dataclass
from typing import Literal

State = Literal["done", "failed", "denied", "expired", "stopped"]
Ending = Literal["denied", "expired", "failed", "unreachable"]


@dataclass(frozen=True, slots=True)
class Event:
    """One line of a task's transcript, with secrets masked."""

    kind: str
    text: str
    outcome: str
    tool: str
    person: str  # who asked or decided
    at: float  # Unix time


@dataclass(frozen=True, slots=True)
class Result:
    """How a task that a program started has ended."""

    task: str
    state: State
    answer: str = ""  # Markdown, as in the chat
    report: str = ""  # the bridge's own words, as in the chat
    branch: str | None = None
    check: str | None = None  # "passed", "failed" or "not run"
    pull_request: str | None = None  # its address
    seconds: float = 0
    tokens: int = 0
    cost_usd: float | None = None

    def __bool__(self) -> bool:
        """So that `if await task.result()` cannot take a failure for a success."""
        return self.state == "done"


@dataclass(frozen=True, slots=True)
class Approval:
    """An approved card."""

    by: tuple[str, ...]  # "CHAT:ID"
    call: str  # its id in the audit log
