"""What a card asks, and how it can end."""

from dataclasses import dataclass
from typing import Literal

from imbridge.common.values import Member, Request
from imbridge.gate.verdict import Quorum
from imbridge.ports.phrase import Phrase

Vote = Literal["approve", "grant", "deny", "answer"]
ApprovalStatus = Literal[
    "approved", "granted", "denied", "answered", "expired", "withdrawn", "failed"
]


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """A call is for approvers to decide; a plan or a question also for whoever asked."""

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


@dataclass(frozen=True, slots=True)
class ApprovalResult:
    ending: ApprovalStatus
    by: tuple[Member, ...] = ()
    text: str = ""  # the answer, or the reason for a denial

    @property
    def approved(self) -> bool:
        return self.ending in ("approved", "granted")
