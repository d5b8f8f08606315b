"""What a card asks, and how it can end."""

from dataclasses import dataclass
from typing import Literal

from imbridge.common.values import Member, Request
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase

Vote = Literal["approve", "grant", "deny", "answer"]
ApprovalStatus = Literal[
    "approved", "granted", "denied", "answered", "expired", "withdrawn", "failed"
]


@dataclass(frozen=True, slots=True)
class Quorum:
    """The approvals that one of the owner's rules requires."""

    approvers: tuple[str, ...]  # none: any approver
    count: int
    exclude_requester: bool


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """What a card asks. Approvers decide a call; the requester may answer a plan or a question."""

    id: str  # in the audit log
    kind: Literal["call", "plan", "question"]
    request: Request
    body: str
    syntax: str = ""
    tool: str = ""
    where: Phrase | str = ""
    reasons: tuple[Phrase, ...] = ()  # each completes "This call …"
    notes: tuple[Phrase, ...] = ()
    quorums: tuple[Quorum, ...] = ()
    grants: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    project: str = ""  # whose approvers may decide
    machine: str = ""  # the runner that the task is on, if it is on one
    description: str = ""  # the agent's own words about the call, which nothing has checked
    file: File | None = None  # posted before the card


@dataclass(frozen=True, slots=True)
class ApprovalResult:
    """How a card ended, and who ended it."""

    status: ApprovalStatus
    by: tuple[Member, ...] = ()
    text: str = ""  # the answer, or the reason for a denial
    unattended: bool = False  # it expired at once, because nobody is there

    @property
    def approved(self) -> bool:
        return self.status in ("approved", "granted")
