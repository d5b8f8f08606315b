"""Cards for what a program is about to do by itself. The bridge runs nothing."""

import asyncio
from dataclasses import dataclass

from imbridge.approvals.approvals import Approvals
from imbridge.approvals.request import ApprovalRequest, ApprovalResult
from imbridge.audit import AuditError, AuditLog
from imbridge.common.arguments import LONGEST_SHOWN
from imbridge.common.codes import unique_id
from imbridge.common.errors import failure
from imbridge.common.results import Approval, Ending
from imbridge.common.values import Address, Member, Request, shortened
from imbridge.config.live import LiveConfig
from imbridge.gate.gate import refusal
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.util.background import cancel
from imbridge.util.throttle import Throttle

_LONGEST_TITLE = 60
_LONGEST_REASON = 2000
_MOST_WAITING = 100  # callers
_ENDINGS: dict[str, Ending] = {"denied": "denied", "expired": "expired"}


@dataclass(frozen=True, slots=True)
class Action:
    """What a program wants approved."""

    name: str
    arguments: str = ""  # written out
    reason: str = ""
    key: str | None = None


class NotApproved(Problem):
    """The card has ended, and does not release this call."""

    def __init__(self, reason: Phrase, ending: Ending, by: tuple[str, ...] = ()) -> None:
        super().__init__(reason)
        self.ending = ending
        self.by = by


@dataclass(slots=True)
class _Card:
    call: str
    decision: asyncio.Task[ApprovalResult]
    callers: int = 0
    used: bool = False


class ProgramCards:
    """Callers with the same key and the same action share a card. It releases one of them."""

    def __init__(
        self, config: LiveConfig, audit: AuditLog, approvals: Approvals, unpaused: asyncio.Event
    ) -> None:
        self._config = config
        self._audit = audit
        self._approvals = approvals
        self._unpaused = unpaused
        self._open: dict[tuple[object, ...], _Card] = {}
        self._recent = Throttle(60)

    async def require(self, member: Member, address: Address, action: Action) -> Approval:
        """Raises `Problem` unless it is approved. The last caller to leave withdraws the card."""
        if sum(card.callers for card in self._open.values()) >= _MOST_WAITING:
            raise failure(f"{_MOST_WAITING} calls of programs are waiting for a card already.")
        key = (member, address, action.name, action.arguments, action.key or unique_id())
        card = self._open.get(key)
        if not card or card.decision.done():
            card = self._open[key] = self._post(member, address, action)
        card.callers += 1
        try:
            return await self._release(card)
        finally:
            card.callers -= 1
            if not card.callers:
                if self._open.get(key) is card:
                    del self._open[key]
                await cancel(card.decision)

    async def _release(self, card: _Card) -> Approval:
        result = await asyncio.shield(card.decision)
        by = tuple(member.id for member in result.by)
        if not result.approved:
            raise NotApproved(refusal(result), _ENDINGS.get(result.status, "failed"), by)
        await self._unpaused.wait()
        if card.used:
            raise failure("The approval has released another call with the same key.")
        card.used = True
        return Approval(by, card.call)

    def _post(self, member: Member, address: Address, action: Action) -> _Card:
        _check(action)
        limit = self._config.now.limits.requests_per_minute
        if not self._recent.allows(member.id, limit):
            raise failure(f"That is more than {limit} cards in a minute.")
        title = shortened(action.name, _LONGEST_TITLE)
        is_in_title = title == action.name and action.arguments
        body = "\n".join(filter(None, ("" if is_in_title else action.name, action.arguments)))
        approval = ApprovalRequest(
            unique_id(),
            "call",
            Request(unique_id(), "", member, address, action.name, origin="api"),
            body,
            # A cut title could show half of a secret, which masking would miss.
            tool=title if title == action.name else member.id,
            reasons=(phrase("{text}", text=action.reason),) if action.reason else (),
        )
        try:
            self._audit.append(
                "call",
                durable=False,  # the decision brings it to the disk
                person=member.id,
                room=address.room,
                call=approval.id,
                tool=approval.tool,
                input=body,
                verdict="ask",
                reason=action.reason,
            )
        except AuditError as error:
            raise Problem(phrase("The audit log cannot be written, so this was denied.")) from error
        return _Card(approval.id, asyncio.create_task(self._approvals.request(approval)))


def _check(action: Action) -> None:
    if not action.name.strip():
        raise failure("Say what is to be approved.")
    if len(action.name) + len(action.arguments) > LONGEST_SHOWN:
        raise failure(f"A card can show {LONGEST_SHOWN:,} characters.")
    if len(action.reason) > _LONGEST_REASON or len(action.key or "") > _LONGEST_REASON:
        raise failure(f"A reason, or a key, can have {_LONGEST_REASON:,} characters.")
