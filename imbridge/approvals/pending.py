"""A card while it waits, and what is remembered of it afterwards."""

import asyncio
from dataclasses import dataclass, field, replace

from imbridge.approvals.cards import CardBuilder
from imbridge.approvals.request import ApprovalRequest, ApprovalResult
from imbridge.approvals.votes import Votes
from imbridge.common.values import Address, Member, shortened
from imbridge.delivery.live_card import LiveCard

_REMEMBERED_BODY = 200  # characters
_MASKED = 8000  # far more, since a secret that is cut in two is not recognised


@dataclass(slots=True)
class PendingApproval:
    """A card that is waiting for its result."""

    builder: CardBuilder
    votes: Votes
    card: LiveCard
    future: asyncio.Future[ApprovalResult] = field(default_factory=asyncio.Future)

    @property
    def approval(self) -> ApprovalRequest:
        return self.builder.approval

    @property
    def code(self) -> str:
        return self.builder.code


@dataclass(slots=True)
class EndedApproval:
    """A card that ended lately, remembered to explain a late click."""

    code: str
    address: Address
    message_id: str | None
    by: tuple[Member, ...]
    at: float
    missed: ApprovalRequest | None = None  # if nobody decided it, and it was not tried again

    @classmethod
    def of(cls, pending: PendingApproval, result: ApprovalResult, at: float) -> "EndedApproval":
        card, approval = pending.card, pending.approval
        ended = cls(pending.code, card.address, card.message_id, result.by, at)
        if result.status in ("expired", "failed") and approval.request.task:
            body = shortened(pending.builder.text(approval.body[:_MASKED]), _REMEMBERED_BODY)
            ended.missed = replace(approval, body=body)
        return ended
