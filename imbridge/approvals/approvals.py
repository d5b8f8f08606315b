"""The cards that are waiting. Click, time-out and stop all end one through `_settle`, once."""

import asyncio
import logging
import secrets
from collections import Counter, deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import cast

from imbridge.access.rights import Access
from imbridge.approvals import notices
from imbridge.approvals.cards import CardBuilder
from imbridge.approvals.pending import EndedApproval, PendingApproval
from imbridge.approvals.request import ApprovalRequest, ApprovalResult, Vote
from imbridge.approvals.votes import Votes
from imbridge.audit import AuditError, AuditLog
from imbridge.common import codes
from imbridge.common.values import Address, Member
from imbridge.config.live import LiveConfig
from imbridge.delivery.links import link_to
from imbridge.delivery.live_card import LiveCard
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import ChatError, Place
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.util.clock import Clock, Stopwatch
from imbridge.util.signal import Signal

__all__ = ["Approvals", "EndedApproval", "PendingApproval"]

log = logging.getLogger(__name__)

_REMIND_AT = 2 / 3  # of a card's life
_CLOCK_CHECK_SECONDS = 5  # timers stand still while a laptop sleeps; the calendar does not
_REMEMBERED = 1000
_LEAST_POSTING_SECONDS = 60
_UNATTENDED = ApprovalResult("expired", unattended=True)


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
        self._held_back = asyncio.Lock()  # no card opens while this is locked
        self._open_requests: Counter[str] = (
            Counter()
        )  # calls of `request` that have not returned, by chat
        self.ended: deque[EndedApproval] = deque(maxlen=_REMEMBERED)
        self.changed: Signal[PendingApproval] = Signal()  # it was opened, voted on or ended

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

    @asynccontextmanager
    async def no_cards(self) -> AsyncIterator[None]:
        """For an input that could press a button. Cards that come meanwhile wait for its end."""
        async with self._held_back:
            if self._pending:
                raise Problem(
                    phrase("Another card is waiting, and the input could press its buttons.")
                )
            yield

    async def _request(self, approval: ApprovalRequest) -> ApprovalResult:
        try:
            address = await self._address(approval)
        except ChatError as error:
            log.warning("No card could be sent for task %s: %s", approval.request.task, error)
            return self._record(approval, ApprovalResult("failed"))[0]
        async with self._held_back:
            if address.chat in self._unattended:
                return self._record(approval, _UNATTENDED)[0]
            pending = self._open(approval, address)
        try:
            await self._wait(pending)
        finally:
            self._settle(pending, ApprovalResult("withdrawn"))
        return pending.future.result()

    def waiting_for(self, member: Member) -> list[PendingApproval]:
        """The cards that this person can decide, oldest first."""
        return [
            pending
            for pending in self._pending.values()
            if pending.card.address.chat == member.chat
            and pending.card.readable
            and pending.votes.waits_for(member)
        ]

    def click(self, member: Member, token: str, message_id: str | None, text: str = "") -> Phrase:
        """Returns what to tell the clicker, or raises it as `Problem` if they are refused."""
        try:
            pending, choice = self._clicked(member, token)
        except Problem:
            self._end_stray_copy(member, token, message_id)
            raise
        if message_id and pending.votes.is_entitled(member):
            pending.card.clicked.add(message_id)
        options = {str(index): option for index, option in enumerate(pending.approval.options)}
        if choice in options:
            return self.vote(pending, member, "answer", options[choice])
        return self.vote(pending, member, cast(Vote, choice), text)

    def leave_unanswered(self, member: Member, token: str) -> None:
        """Nobody is there to decide the card of this button, so it denies at once."""
        pending, _ = self._clicked(member, token)
        if pending.votes.is_entitled(member):
            self._settle(pending, _UNATTENDED)

    def find(self, member: Member, code: str) -> PendingApproval:
        pending = self._pending.get(code)
        if not pending or pending.card.address.chat != member.chat or not pending.card.readable:
            raise self._too_late(member, code)
        return pending

    def vote(
        self, pending: PendingApproval, member: Member, action: Vote, text: str = ""
    ) -> Phrase:
        builder, now = pending.builder, self._clock.now()
        # After a machine's sleep, a click can come ahead of the receipt that starts the clock.
        if now >= min(builder.expires_at, (pending.card.sent_at or now) + builder.seconds):
            self._settle(pending, ApprovalResult("expired"))
        if pending.future.done():
            raise self._too_late(member, pending.code)
        result = pending.votes.vote(member, action, text)
        if result is None:
            pending.card.update(pending.builder.waiting(pending.votes))
            self.changed.send(pending)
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
        return ended.address if (ended := self.lately_ended(code)) else None

    def lately_ended(self, code: str) -> EndedApproval | None:
        return next((ended for ended in self.ended if ended.code == code), None)

    def withdraw(self, task: str) -> None:
        for pending in self.waiting:
            if pending.approval.request.task == task:
                self._settle(pending, ApprovalResult("withdrawn"))

    def expire_all_in(self, chat: str) -> None:
        """Nobody will ever answer in this chat again, so its cards deny at once."""
        self._unattended.add(chat)
        for pending in self.waiting:
            if pending.card.address.chat == chat:
                self._settle(pending, _UNATTENDED)

    def _clicked(self, member: Member, token: str) -> tuple[PendingApproval, str]:
        code, nonce, choice = _parts(token)
        pending = self.find(member, code)
        if not secrets.compare_digest(
            nonce.encode(errors="replace"), pending.builder.nonce.encode()
        ):
            raise self._too_late(member, code)
        return pending, choice

    def _end_stray_copy(self, member: Member, token: str, message_id: str | None) -> None:
        nonce = _parts(token)[1]
        # Its code is part of the token, and a wrong one must not end a card that still waits.
        waits = any(pending.builder.nonce == nonce for pending in self._pending.values())
        if message_id and not waits and (outbox := self._outboxes.get(member.chat)):
            is_approver = self._access.is_approver(member)
            outbox.stray_copies.end(nonce, message_id, member, is_approver=is_approver)

    def _too_late(self, member: Member, code: str) -> Problem:
        ended = self.lately_ended(code)
        return Problem(notices.too_late(ended, member))

    async def _address(self, approval: ApprovalRequest) -> Address:
        own = approval.request.address
        settings = self._config.now.chats.get(own.chat)
        if settings is None:
            raise ChatError(f"{own.chat} is no longer configured")
        if approval.kind == "call" and settings.approvals_user:
            place = await self._outboxes[own.chat].chat.direct_place(settings.approvals_user)
        elif approval.kind == "call" and settings.approvals_room:
            room, topic = settings.room_and_topic(settings.approvals_room)
            place = Place(room, topic=topic)
        else:
            return own
        is_here = place.room == own.place.room and place.topic in (None, own.place.topic)
        return own if is_here else Address(own.chat, place)

    def _open(self, approval: ApprovalRequest, address: Address) -> PendingApproval:
        taken = {*self._pending, *(ended.code for ended in self.ended)}
        code = next(code for code in iter(codes.card_code, None) if code not in taken)
        request, outbox = approval.request, self._outboxes[address.chat]
        seconds = self._config.now.approvals.timeout_seconds
        builder = CardBuilder(
            approval,
            code,
            codes.unique_id(),
            seconds,
            self._clock.now() + max(seconds, _LEAST_POSTING_SECONDS),  # until it is posted
            self._clock,
            outbox.composer.text,
            address,
            link_to(outbox, request.address),
        )
        card = LiveCard(
            outbox,
            address,
            request.task,
            code,
            approval.file,
            nonce=builder.nonce,
            answerer=None if approval.kind == "call" else request.member.id,
        )
        pending = self._pending[code] = PendingApproval(
            builder, Votes(approval, self._access), card
        )
        card.post(
            builder.waiting(pending.votes),
            builder.after_crash(),
            undeliverable=lambda: self._settle(pending, ApprovalResult("failed")),
        )
        return pending

    async def _wait(self, pending: PendingApproval) -> None:
        """A card's time runs from its posting. One that is never posted has a limit too."""
        builder, card = pending.builder, pending.card
        outbox = self._outboxes[card.address.chat]
        self.changed.send(pending)
        await _until(Stopwatch(self._clock), builder.expires_at, pending.future, card.arrival)
        if card.posted_at is None:
            self._settle(pending, ApprovalResult("failed"))
            return
        watch = Stopwatch(self._clock)
        # The clock may have been set back since the post began.
        began = min(card.posted_at, watch.now())
        builder.expires_at = began + builder.seconds
        self.changed.send(pending)  # a long one can be decided only now
        if not pending.future.done():
            notices.announce(outbox, pending)
        await _until(watch, began + builder.seconds * _REMIND_AT, pending.future)
        if not pending.future.done() and watch.now() < builder.expires_at:
            notices.remind(outbox, pending)
        await _until(watch, builder.expires_at, pending.future)
        self._settle(pending, ApprovalResult("expired"))

    def _settle(self, pending: PendingApproval, result: ApprovalResult) -> None:
        """The compare-and-set: it never yields to the event loop, and the first caller wins."""
        if pending.future.done():
            return
        del self._pending[pending.code]
        result, record = self._record(pending.approval, result)
        pending.future.set_result(result)
        pending.card.close(pending.builder.ended(result, record))
        self.ended.append(EndedApproval.of(pending, result, self._clock.now()))
        self.changed.send(pending)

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
                devices=[member.device for member in result.by if member.device],
            )
        except AuditError as error:
            log.error("A decision could not be recorded: %s", error)
            return (ApprovalResult("failed") if result.approved else result), None


def _parts(token: str) -> tuple[str, str, str]:
    """A button's code, nonce and choice."""
    code, _, rest = token.partition(".")
    nonce, _, choice = rest.partition(".")
    return code, nonce, choice


async def _until(
    watch: Stopwatch, moment: float, *events: asyncio.Future[ApprovalResult] | asyncio.Future[None]
) -> None:
    while not any(each.done() for each in events) and (left := moment - watch.now()) > 0:
        timeout = min(left, _CLOCK_CHECK_SECONDS)
        await asyncio.wait(events, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
