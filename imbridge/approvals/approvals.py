"""The cards that are waiting. Click, time-out and stop all end one through `_settle`, once."""

import asyncio
import logging
import secrets
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

from imbridge.access.rights import Access
from imbridge.approvals.cards import CardBuilder
from imbridge.approvals.request import ApprovalRequest, ApprovalResult, Vote
from imbridge.approvals.votes import Votes
from imbridge.audit import AuditError, AuditLog
from imbridge.common import codes
from imbridge.common.values import Address, Member
from imbridge.config.live import LiveConfig
from imbridge.delivery.live_card import LiveCard
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import ChatError, Place
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.util.clock import Clock

log = logging.getLogger(__name__)

_REMIND_AT = 2 / 3  # of a card's life
_CLOCK_CHECK_SECONDS = 5  # timers stand still while a laptop sleeps; the calendar does not
_REMEMBERED = 1000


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


@dataclass(frozen=True, slots=True)
class EndedApproval:
    """A card that ended lately, remembered to explain a late click."""

    code: str
    address: Address
    message_id: str | None
    by: tuple[Member, ...]
    at: float


class Approvals:
    """Posts cards, takes votes, and ends each card exactly once."""

    def __init__(
        self,
        config: LiveConfig,
        access: Access,
        audit: AuditLog,
        outboxes: Mapping[str, Outbox],
        clock: Clock,
    ) -> None:
        self._clock = clock
        self._config = config
        self._access = access
        self._audit = audit
        self._outboxes = outboxes
        self._pending: dict[str, PendingApproval] = {}
        self._unattended: set[str] = set()
        self._open_requests: Counter[str] = (
            Counter()
        )  # calls of `request` that have not returned, by chat
        self.ended: deque[EndedApproval] = deque(maxlen=_REMEMBERED)

    @property
    def waiting(self) -> list[PendingApproval]:
        return list(self._pending.values())

    def is_settled(self, chat: str) -> bool:
        """False while a card is on its way to that chat, or an result back to its turn."""
        cards = (pending.card for pending in self._pending.values())
        return self._open_requests[chat] == sum(c.arrived and c.address.chat == chat for c in cards)

    async def request(self, approval: ApprovalRequest) -> ApprovalResult:
        """Post a card, and wait for its end. Cancelling this withdraws it."""
        chat = approval.request.address.chat
        self._open_requests[chat] += 1
        try:
            return await self._request(approval)
        finally:
            self._open_requests[chat] -= 1

    async def _request(self, approval: ApprovalRequest) -> ApprovalResult:
        try:
            address = await self._address(approval)
        except ChatError as error:
            log.warning("No card could be sent for task %s: %s", approval.request.task, error)
            return self._record(approval, ApprovalResult("failed"))[0]
        if address.chat in self._unattended:
            return self._record(approval, ApprovalResult("expired"))[0]
        pending = self._open(approval, address)
        try:
            await self._wait(pending)
        finally:
            self._settle(pending, ApprovalResult("withdrawn"))
        return pending.future.result()

    def click(self, member: Member, token: str, message_id: str | None) -> Phrase:
        """Returns what to tell the clicker, or raises it as `Problem` if they are refused."""
        code, _, rest = token.partition(".")
        nonce, _, choice = rest.partition(".")
        pending = self.find(member, code)
        if not secrets.compare_digest(
            nonce.encode(errors="replace"), pending.builder.nonce.encode()
        ):
            raise _not_waiting()
        if message_id and pending.votes.is_entitled(member):
            pending.card.clicked.add(message_id)
        options = {str(index): option for index, option in enumerate(pending.approval.options)}
        if choice in options:
            return self.vote(pending, member, "answer", options[choice])
        return self.vote(pending, member, cast(Vote, choice))

    def find(self, member: Member, code: str) -> PendingApproval:
        pending = self._pending.get(code)
        if not pending or pending.card.address.chat != member.chat or not pending.card.readable:
            raise _not_waiting()
        return pending

    def vote(
        self, pending: PendingApproval, member: Member, action: Vote, text: str = ""
    ) -> Phrase:
        if self._clock.now() >= pending.builder.expires_at:
            self._settle(pending, ApprovalResult("expired"))
        if pending.future.done():
            raise _not_waiting()
        result = pending.votes.vote(member, action, text)
        if result is None:
            pending.card.update(pending.builder.waiting(pending.votes))
            return phrase("Counted. It needs {count} more.", count=pending.votes.missing)
        self._settle(pending, result)
        if pending.future.result() is not result:
            raise Problem(phrase("The audit log cannot be written, so this was denied."))
        if result.status == "answered":
            return phrase("Answered.")
        return phrase("Approved.") if result.approved else phrase("Denied.")

    def address_of(self, token: str) -> Address | None:
        """Where the card is to which a button belongs, if it is waiting or has lately ended."""
        code = token.partition(".")[0]
        if pending := self._pending.get(code):
            return pending.card.address
        return next((ended.address for ended in self.ended if ended.code == code), None)

    def withdraw(self, task: str) -> None:
        for pending in self.waiting:
            if pending.approval.request.task == task:
                self._settle(pending, ApprovalResult("withdrawn"))

    def expire_all_in(self, chat: str) -> None:
        """Nobody will ever answer in this chat again, so its cards deny at once."""
        self._unattended.add(chat)
        for pending in self.waiting:
            if pending.card.address.chat == chat:
                self._settle(pending, ApprovalResult("expired"))

    async def _address(self, approval: ApprovalRequest) -> Address:
        own = approval.request.address
        settings = self._config.now.chats.get(own.chat)
        if settings is None:
            raise ChatError(f"{own.chat} is no longer configured")
        if approval.kind == "call" and settings.approvals_user:
            place = await self._outboxes[own.chat].chat.direct_place(settings.approvals_user)
        elif approval.kind == "call" and settings.approvals_room:
            place = Place(settings.approvals_room)
        else:
            return own
        return own if place.room == own.place.room else Address(own.chat, place)

    def _open(self, approval: ApprovalRequest, address: Address) -> PendingApproval:
        taken = {*self._pending, *(ended.code for ended in self.ended)}
        code = next(code for code in iter(codes.card_code, None) if code not in taken)
        request, outbox = approval.request, self._outboxes[address.chat]
        expires_at = self._clock.now() + self._config.now.approvals.timeout_seconds
        builder = CardBuilder(
            approval, code, codes.unique_id(), expires_at, self._clock, outbox.composer.text
        )
        card = LiveCard(outbox, address, request.task, code)
        pending = self._pending[code] = PendingApproval(
            builder, Votes(approval, self._access), card
        )
        card.post(
            builder.waiting(pending.votes),
            builder.after_crash(),
            undeliverable=lambda: self._settle(pending, ApprovalResult("failed")),
        )
        if address != request.address:
            sent = phrase("A call needs approval. Its card was sent to the approvers.")
            outbox.send(request.address, sent, task=request.task)
        return pending

    async def _wait(self, pending: PendingApproval) -> None:
        expires_at = pending.builder.expires_at
        await self._until(pending, expires_at - (expires_at - self._clock.now()) * (1 - _REMIND_AT))
        card = pending.card
        if not pending.future.done() and card.message_id and self._clock.now() < expires_at:
            reminder = phrase(
                "Card `{code}` is still waiting, and expires in {minutes} min.",
                code=pending.code,
                minutes=max(1, round((expires_at - self._clock.now()) / 60)),
            )
            address = Address(card.address.chat, card.address.place, card.message_id)
            self._outboxes[address.chat].send(address, reminder, task=pending.approval.request.task)
        await self._until(pending, expires_at)
        self._settle(pending, ApprovalResult("expired"))

    async def _until(self, pending: PendingApproval, moment: float) -> None:
        while not pending.future.done() and (left := moment - self._clock.now()) > 0:
            await asyncio.wait([pending.future], timeout=min(left, _CLOCK_CHECK_SECONDS))

    def _settle(self, pending: PendingApproval, result: ApprovalResult) -> None:
        """The compare-and-set: it never yields to the event loop, and the first caller wins."""
        if pending.future.done():
            return
        del self._pending[pending.code]
        result, record = self._record(pending.approval, result)
        pending.future.set_result(result)
        card = pending.card
        card.close(pending.builder.ended(result, record))
        self.ended.append(
            EndedApproval(pending.code, card.address, card.message_id, result.by, self._clock.now())
        )

    def _record(
        self, approval: ApprovalRequest, result: ApprovalResult
    ) -> tuple[ApprovalResult, str | None]:
        """An approval that is not on disk becomes a failure."""
        try:
            return result, self._audit.append(
                "decision",
                task=approval.request.task,
                call=approval.id,
                about=approval.kind,
                outcome=result.status,
                by=[member.id for member in result.by],
                text=result.text,
            )
        except AuditError as error:
            log.error("A decision could not be recorded: %s", error)
            return (ApprovalResult("failed") if result.approved else result), None


def _not_waiting() -> Problem:
    return Problem(phrase("That card has expired or was already decided. Nothing was changed."))
