"""The core's side of one chat's connection."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from imbridge.access.aliases import RoomAliases
from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals
from imbridge.chat.intake import Intake
from imbridge.chat.refusals import RefusalNotices, not_allowed
from imbridge.common.values import Address, Member
from imbridge.delivery.live_card import LiveCard
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import Click, Message
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store import Store, StoreError
from imbridge.store.reserve import Reserve
from imbridge.tasks.queue import TaskQueue
from imbridge.util.background import Background
from imbridge.util.throttle import Throttle

log = logging.getLogger(__name__)

_REMEMBERED_EVENTS = 1000
_NOTICES_PER_MINUTE = 5
_SETTLE_SECONDS = 0.02
_MOST_HELD = 100  # messages that wait for a receipt


class ChatListener:
    """Implements `Listener`: takes one chat's messages and clicks."""

    def __init__(
        self,
        store: Store,
        access: Access,
        reserve: Reserve,
        queue: TaskQueue,
        approvals: Approvals,
        intake: Intake,
        refusals: RefusalNotices,
        aliases: RoomAliases,
        jobs: Background,
        chat: str,
        outbox: Outbox,
        alive: Callable[[], None],
    ) -> None:
        self._store = store
        self._access = access
        self._reserve = reserve
        self._queue = queue
        self._approvals = approvals
        self._intake = intake
        self._refusals = refusals
        self._aliases = aliases
        self._jobs = jobs
        self._outbox = outbox
        self._notices = Throttle(60)
        self._chat = chat
        self._alive = alive
        # Clicks and strangers' messages are not stored, yet may be delivered twice.
        self._recent: deque[str] = deque(maxlen=_REMEMBERED_EVENTS)
        self._held = 0

    async def accept(self, message: Message) -> None:
        if message.addressed and self._is_repeat(f"message {message.key}"):
            return
        with self._reporting_faults(message):
            if message.addressed and not message.sender.doubt:
                self._note_name(Member.of(self._chat, message.sender))
            card = self._intake.card_to_wait_for(self._chat, message)
            if card and self._held < _MOST_HELD:
                # Waiting here would hold up the clicks and the `stop` that come after it.
                self._held += 1
                self._jobs.start(self._handle_after(card, message))
            else:
                self._intake.handle_message(self._chat, message)

    async def _handle_after(self, card: LiveCard, message: Message) -> None:
        await card.receipt()
        self._held -= 1
        with self._reporting_faults(message):
            self._intake.handle_message(self._chat, message)

    @contextmanager
    def _reporting_faults(self, message: Message) -> Iterator[None]:
        try:
            yield
        except Exception:
            # Left unacknowledged, it would fail again and hold up every message after it.
            log.exception("A message on %s could not be handled", self._chat)
            if message.addressed and self._refusals.may_tell(
                Member.of(self._chat, message.sender), "fault"
            ):
                address = Address(self._chat, message.ref.place, message.ref.id)
                fault = phrase("Something went wrong in the bridge. Its log says what.")
                self._outbox.send(address, fault)

    async def click(self, click: Click) -> str | None:
        if self._is_repeat(f"click {click.key}"):
            return None
        member, outbox = Member.of(self._chat, click.sender), self._outbox
        try:
            if click.sender.doubt or not self._access.role(member):
                raise Problem(click.sender.doubt or _not_an_approver(member))
            self._reserve.make_room()
            if click.unattended:
                self._approvals.leave_unanswered(member, click.token)
                return None
            self._note_name(member)
            result = self._approvals.click(member, click.token, click.message_id)
        except Problem as refusal:
            result = refusal.reason
            self._refusals.record(member, "click", result)
            if not outbox.chat.abilities.private_notices:
                self._refuse_in_the_room(member, click.token, result)
        return outbox.composer.text(result) if outbox.chat.abilities.private_notices else None

    def _note_name(self, member: Member) -> None:
        """Cards mention approvers by name."""
        with suppress(StoreError):
            if self._access.is_approver(member):
                self._store.people.note_name(member)

    def _is_repeat(self, key: str) -> bool:
        if key in self._recent:
            return True
        self._recent.append(key)
        return False

    def _refuse_in_the_room(self, member: Member, token: str, reason: Phrase) -> None:
        address = self._approvals.address_of(token)
        if self._access.role(member):
            may_tell = self._notices.allows(member.id, _NOTICES_PER_MINUTE)
        else:
            may_tell = self._refusals.may_tell(member, "click")
        if address and address.chat == self._chat and may_tell:
            notice = phrase("{person}: {reason}", person=member, reason=reason)
            self._outbox.send(address, notice)

    def alive(self) -> None:
        self._alive()

    def admits(self, user_id: str) -> bool:
        """While a code is open, a newcomer needs a room in which to send it."""
        return self.has_role(user_id) or self._store.people.code_is_open(self._chat)

    def has_role(self, user_id: str) -> bool:
        return self._access.role(Member(self._chat, user_id)) is not None

    def recall(self, name: str) -> str | None:
        return self._store.notes.get(f"chat {self._chat} {name}")

    def remember(self, name: str, value: str) -> None:
        with suppress(StoreError):  # what is fetched a second time is known as seen
            self._store.notes.set(f"chat {self._chat} {name}", value)

    def add_alias(self, room: str, alias: str) -> None:
        self._aliases.add(self._chat, room, alias)

    async def settle(self) -> bool:
        await asyncio.sleep(_SETTLE_SECONDS)
        while not self._is_settled():
            await asyncio.sleep(_SETTLE_SECONDS)
        return bool(self._approvals.waiting)

    def _is_settled(self) -> bool:
        if self._queue.at_work or self._jobs:
            return False
        return self._approvals.is_settled(self._chat) and self._outbox.idle

    def nobody_left(self) -> None:
        self._approvals.expire_all_in(self._chat)


def _not_an_approver(member: Member) -> Phrase:
    return phrase("You are not an approver. {advice}", advice=not_allowed(member))
