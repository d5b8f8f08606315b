"""Which card a typed reply is about."""

import re

from imbridge.approvals.approvals import Approvals, EndedApproval, PendingApproval
from imbridge.chat.command import fold
from imbridge.chat.context import MessageContext
from imbridge.common.codes import CARD_CODE
from imbridge.common.values import Address
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import Runner
from imbridge.tasks.queue import TaskQueue
from imbridge.util.clock import Clock

CODE_AND_TEXT = rf"{CARD_CODE}(?![a-z0-9]).*"
DECISIONS = ("approve", "allow", "deny", "answer", "retry")

_CODE_LENGTH = 6
_CONFUSION_SECONDS = 60


def code_in(argument: str) -> str:
    named = re.fullmatch(CODE_AND_TEXT, fold(argument), re.DOTALL)
    return fold(argument[:_CODE_LENGTH]) if named else ""


class CardFinder:
    """Finds the card that a message means, and refuses to guess."""

    def __init__(
        self, approvals: Approvals, queue: TaskQueue, runner: Runner, clock: Clock
    ) -> None:
        self._approvals = approvals
        self._queue = queue
        self._runner = runner
        self._clock = clock

    def meant_card(self, context: MessageContext) -> PendingApproval:
        """Without a code, there must be no doubt about which card the person was looking at."""
        message = context.message
        if not (here := self._cards_here(context)):
            raise Problem(phrase("No card is waiting here. For one elsewhere, add its code."))
        if message.needs_code:
            meant = []
        elif _is_a_reply(context):
            meant = [each for each in here if each.card.message_id == message.replies_to]
        else:
            deciders = ([member.id for member in each.by] for each in self._just_ended(context))
            own = all(context.member.id in people for people in deciders)
            meant = here if own and here[0].card.was_shown_by(message.sent_at) else []
        if len(meant) != 1:
            raise Problem(
                phrase("It is not certain which card you mean. Add the code from the card.")
            )
        return meant[0]

    def card_in_doubt_for_word(self, context: MessageContext) -> PendingApproval | None:
        """The card that a word without a code may mean, if only its receipt can tell."""
        here = self._cards_here(context)
        if _is_a_reply(context):
            in_doubt = not any(each.card.message_id == context.message.replies_to for each in here)
            return next((each for each in here if in_doubt and _may_be_seen(context, each)), None)
        return here[0] if len(here) == 1 and _may_be_seen(context, here[0]) else None

    def card_in_doubt_for_text(self, context: MessageContext) -> PendingApproval | None:
        """The question that a plain message may answer, if only its receipt can tell."""
        for pending in self._approvals.waiting:
            approval, address = pending.approval, pending.card.address
            if approval.kind != "question" or address.room != context.address.room:
                continue
            # A reply finds its task by the card's id, which comes with the receipt.
            if _may_be_seen(context, pending) and (
                _is_a_reply(context) or (context.task and context.task.id == approval.request.task)
            ):
                return pending
        return None

    def answered_question(self, context: MessageContext) -> PendingApproval | None:
        """The one open question of its task that a plain message would answer."""
        approvals, message, member = self._approvals, context.message, context.member
        if message.attachments:
            return None
        questions = [
            pending
            for pending in approvals.waiting
            if context.task
            and (pending.approval.kind, pending.approval.request.task)
            == ("question", context.task.id)
            and pending.card.address.room == context.address.room
            and pending.card.was_shown_by(message.sent_at)
            and pending.votes.is_entitled(member)
        ]
        replied_to = [each for each in questions if each.card.message_id == message.replies_to]
        return meant[0] if len(meant := replied_to or questions) == 1 else None

    def is_about_a_card(self, context: MessageContext, argument: str) -> bool:
        """A bare "同意" may also answer the agent: its open question, or what it last proposed."""
        task, replies_to = context.task, context.message.replies_to
        if code_in(argument) or task is None or self._runner.traits(task.agent).commands_only:
            return True
        if here := self._cards_here(context):
            return any(each.approval.kind != "question" for each in here)
        to_an_old_card = replies_to and any(
            e.message_id == replies_to for e in self._approvals.ended
        )
        return task.id in self._queue.running or bool(to_an_old_card or self._just_ended(context))

    def _cards_here(self, context: MessageContext) -> list[PendingApproval]:
        waiting = self._approvals.waiting
        return [each for each in waiting if is_here(context, each.card.address)]

    def _just_ended(self, context: MessageContext) -> list[EndedApproval]:
        return [
            each
            for each in self._approvals.ended
            if is_here(context, each.address) and self._clock.now() - each.at < _CONFUSION_SECONDS
        ]


def _may_be_seen(context: MessageContext, pending: PendingApproval) -> bool:
    return pending.card.awaits_receipt and pending.votes.is_entitled(context.member)


def _is_a_reply(context: MessageContext) -> bool:
    return context.message.replies_to not in (None, context.address.place.thread)


def is_here(context: MessageContext, address: Address) -> bool:
    own = context.address
    return address.room == own.room and (
        (address.place.thread, address.place.topic) == (own.place.thread, own.place.topic)
    )
