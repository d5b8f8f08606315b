"""The cards that are waiting. Click, time-out and stop all end one through `_settle`, once."""

import asyncio
import logging
import secrets
import time
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

from imbridge import codes
from imbridge.access import Access
from imbridge.config.live import LiveConfig
from imbridge.delivery.live_card import LiveCard
from imbridge.delivery.outlet import Outlet
from imbridge.gate.audit import AuditError, AuditLog
from imbridge.gate.ballot import Ballot
from imbridge.gate.cards import Wording
from imbridge.gate.matter import Action, Matter, Outcome
from imbridge.ports.chat import ChatError, Place
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.values import Address, Member

log = logging.getLogger(__name__)

_REMIND_AT = 2 / 3  # of a card's life
_CLOCK_CHECK_SECONDS = 5  # timers stand still while a laptop sleeps; the calendar does not
_REMEMBERED = 1000


@dataclass(slots=True)
class Pending:
    wording: Wording
    ballot: Ballot
    card: LiveCard
    outcome: asyncio.Future[Outcome] = field(default_factory=asyncio.Future)

    @property
    def matter(self) -> Matter:
        return self.wording.matter

    @property
    def code(self) -> str:
        return self.wording.code


@dataclass(frozen=True, slots=True)
class Ended:
    code: str
    address: Address
    message_id: str | None
    by: tuple[Member, ...]
    at: float


class Desk:
    def __init__(
        self, config: LiveConfig, access: Access, audit: AuditLog, outlets: Mapping[str, Outlet]
    ) -> None:
        self._config = config
        self._access = access
        self._audit = audit
        self._outlets = outlets
        self._pending: dict[str, Pending] = {}
        self._deserted: set[str] = set()
        self._askers: Counter[str] = Counter()  # calls of `put` that have not returned, by chat
        self.ended: deque[Ended] = deque(maxlen=_REMEMBERED)

    @property
    def waiting(self) -> list[Pending]:
        return list(self._pending.values())

    def is_settled(self, chat: str) -> bool:
        """False while a card is on its way to that chat, or an outcome back to its turn."""
        cards = (pending.card for pending in self._pending.values())
        return self._askers[chat] == sum(c.arrived and c.address.chat == chat for c in cards)

    async def put(self, matter: Matter) -> Outcome:
        """Post a card, and wait for its end. Cancelling this withdraws it."""
        chat = matter.request.address.chat
        self._askers[chat] += 1
        try:
            return await self._put(matter)
        finally:
            self._askers[chat] -= 1

    async def _put(self, matter: Matter) -> Outcome:
        try:
            address = await self._address(matter)
        except ChatError as error:
            log.warning("No card could be sent for task %s: %s", matter.request.task, error)
            return self._record(matter, Outcome("failed"))[0]
        if address.chat in self._deserted:
            return self._record(matter, Outcome("expired"))[0]
        pending = self._open(matter, address)
        try:
            await self._wait(pending)
        finally:
            self._settle(pending, Outcome("withdrawn"))
        return pending.outcome.result()

    def click(self, member: Member, token: str, message_id: str | None) -> Phrase:
        """Returns what to tell the clicker, or raises it as `Problem` if they are refused."""
        code, _, rest = token.partition(".")
        nonce, _, choice = rest.partition(".")
        pending = self.find(member, code)
        if not secrets.compare_digest(
            nonce.encode(errors="replace"), pending.wording.nonce.encode()
        ):
            raise _not_waiting()
        if message_id and pending.ballot.is_entitled(member):
            pending.card.clicked.add(message_id)
        options = {str(index): option for index, option in enumerate(pending.matter.options)}
        if choice in options:
            return self.vote(pending, member, "answer", options[choice])
        return self.vote(pending, member, cast(Action, choice))

    def find(self, member: Member, code: str) -> Pending:
        pending = self._pending.get(code)
        if not pending or pending.card.address.chat != member.chat or not pending.card.readable:
            raise _not_waiting()
        return pending

    def vote(self, pending: Pending, member: Member, action: Action, text: str = "") -> Phrase:
        if time.time() >= pending.wording.expires_at:
            self._settle(pending, Outcome("expired"))
        if pending.outcome.done():
            raise _not_waiting()
        outcome = pending.ballot.vote(member, action, text)
        if outcome is None:
            pending.card.update(pending.wording.waiting(pending.ballot))
            return phrase("Counted. It needs {count} more.", count=pending.ballot.missing)
        self._settle(pending, outcome)
        if pending.outcome.result() is not outcome:
            raise Problem(phrase("The audit log cannot be written, so this was denied."))
        if outcome.ending == "answered":
            return phrase("Answered.")
        return phrase("Approved.") if outcome.approved else phrase("Denied.")

    def address_of(self, token: str) -> Address | None:
        """Where the card is to which a button belongs, if it is waiting or has lately ended."""
        code = token.partition(".")[0]
        if pending := self._pending.get(code):
            return pending.card.address
        return next((ended.address for ended in self.ended if ended.code == code), None)

    def withdraw(self, task: str) -> None:
        for pending in self.waiting:
            if pending.matter.request.task == task:
                self._settle(pending, Outcome("withdrawn"))

    def desert(self, chat: str) -> None:
        """Nobody will ever answer in this chat again, so its cards deny at once."""
        self._deserted.add(chat)
        for pending in self.waiting:
            if pending.card.address.chat == chat:
                self._settle(pending, Outcome("expired"))

    async def _address(self, matter: Matter) -> Address:
        own = matter.request.address
        settings = self._config.now.chats.get(own.chat)
        if settings is None:
            raise ChatError(f"{own.chat} is no longer configured")
        if matter.kind == "call" and settings.approvals_user:
            place = await self._outlets[own.chat].chat.direct_place(settings.approvals_user)
        elif matter.kind == "call" and settings.approvals_room:
            place = Place(settings.approvals_room)
        else:
            return own
        return own if place.room == own.place.room else Address(own.chat, place)

    def _open(self, matter: Matter, address: Address) -> Pending:
        taken = {*self._pending, *(ended.code for ended in self.ended)}
        code = next(code for code in iter(codes.card_code, None) if code not in taken)
        request, outlet = matter.request, self._outlets[address.chat]
        expires_at = time.time() + self._config.now.approvals.timeout_seconds
        wording = Wording(matter, code, codes.unique_id(), expires_at, outlet.composer.text)
        card = LiveCard(outlet, address, request.task, code)
        pending = self._pending[code] = Pending(wording, Ballot(matter, self._access), card)
        card.post(
            wording.waiting(pending.ballot),
            wording.after_crash(),
            undeliverable=lambda: self._settle(pending, Outcome("failed")),
        )
        if address != request.address:
            sent = phrase("A call needs approval. Its card was sent to the approvers.")
            outlet.say(request.address, sent, task=request.task)
        return pending

    async def _wait(self, pending: Pending) -> None:
        expires_at = pending.wording.expires_at
        await _until(pending, expires_at - (expires_at - time.time()) * (1 - _REMIND_AT))
        card = pending.card
        if not pending.outcome.done() and card.message_id and time.time() < expires_at:
            reminder = phrase(
                "Card `{code}` is still waiting, and expires in {minutes} min.",
                code=pending.code,
                minutes=max(1, round((expires_at - time.time()) / 60)),
            )
            address = Address(card.address.chat, card.address.place, card.message_id)
            self._outlets[address.chat].say(address, reminder, task=pending.matter.request.task)
        await _until(pending, expires_at)
        self._settle(pending, Outcome("expired"))

    def _settle(self, pending: Pending, outcome: Outcome) -> None:
        """The compare-and-set: it never yields to the event loop, and the first caller wins."""
        if pending.outcome.done():
            return
        del self._pending[pending.code]
        outcome, record = self._record(pending.matter, outcome)
        pending.outcome.set_result(outcome)
        card = pending.card
        card.close(pending.wording.ended(outcome, record))
        self.ended.append(
            Ended(pending.code, card.address, card.message_id, outcome.by, time.time())
        )

    def _record(self, matter: Matter, outcome: Outcome) -> tuple[Outcome, str | None]:
        """An approval that is not on disk becomes a failure."""
        try:
            return outcome, self._audit.append(
                "decision",
                task=matter.request.task,
                call=matter.id,
                about=matter.kind,
                outcome=outcome.ending,
                by=[member.id for member in outcome.by],
                text=outcome.text,
            )
        except AuditError as error:
            log.error("A decision could not be recorded: %s", error)
            return (Outcome("failed") if outcome.approved else outcome), None


async def _until(pending: Pending, moment: float) -> None:
    while not pending.outcome.done() and (left := moment - time.time()) > 0:
        await asyncio.wait([pending.outcome], timeout=min(left, _CLOCK_CHECK_SECONDS))


def _not_waiting() -> Problem:
    return Problem(phrase("That card has expired or was already decided. Nothing was changed."))
