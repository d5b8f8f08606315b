"""Find the cards that wait, and try a missed one again."""

from dataclasses import replace

from approvals_cards import make_visible
from imbridge.approvals.approvals import Approvals, PendingApproval
from imbridge.chat.cards import code_in
from imbridge.chat.command import ChatCommand, Reply
from imbridge.chat.context import MessageContext
from imbridge.common.codes import CARD_CODE, unique_id
from imbridge.common.values import Request, shortened
from imbridge.delivery.links import link_to
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.text import Block, Document, Paragraph, Span
from imbridge.store.outbox import OutboxEntry
from imbridge.store.tasks import Tasks
from imbridge.tasks.admission import Admission

_MOST_LISTED = 15
_LONGEST_CALL = 60
_TRY_AGAIN = (
    "One of your cards expired before anyone decided it. Someone is here now, so ask for the same "
    "again, and go on from there. The card began: "
)


class CardCommands:
    """`cards` and `retry`."""

    def __init__(self, tasks: Tasks, approvals: Approvals, admission: Admission) -> None:
        self._tasks = tasks
        self._approvals = approvals
        self._admission = admission

    def _cards(self, context: MessageContext, argument: str) -> Reply:
        if code := code_in(argument):
            return self._show(context, self._approvals.find(context.member, code))
        if not (waiting := self._approvals.waiting_for(context.member)):
            return [phrase("No card waits for you.")]
        closing = [phrase("`cards CODE` shows one in full.")]
        if more := len(waiting[_MOST_LISTED:]):
            closing.insert(0, phrase("and {count} more", count=more))
        outbox = context.outbox
        lines = (_line(context, pending) for pending in waiting[:_MOST_LISTED])
        document = Document((*lines, *outbox.composer.document(closing).blocks))
        parts = tuple(part.payload for part in outbox.chat.render(document))
        outbox.store_and_send(OutboxEntry(context.address, parts))
        return []

    def _show(self, context: MessageContext, pending: PendingApproval) -> Reply:
        if not pending.votes.is_entitled(context.member):
            raise Problem(phrase("That card does not wait for you."))
        if not _may_show(context, pending):
            raise Problem(phrase("That card is from another room. Ask me in a direct message."))
        card = replace(pending.builder.waiting(pending.votes), mentions=())
        pending.card.copy_to(context.address, card)
        return []

    def _retry(self, context: MessageContext, argument: str) -> Reply:
        code = code_in(argument)
        if (ended := self._approvals.lately_ended(code)) is None and self._waits(context, code):
            raise Problem(
                phrase("Card `{code}` has not expired, and can still be decided.", code=code)
            )
        if not (ended and ended.missed and ended.address.chat == context.member.chat):
            raise Problem(phrase("There is no expired card with that code to try again."))
        request = ended.missed.request
        if request.member.id != context.member.id and not context.is_approver:
            raise Problem(phrase("Only the person who asked, or an approver, can try again."))
        if not (task := self._tasks.get(request.task)):
            raise Problem(phrase("There is no task `{task}`.", task=request.task))
        # In the same thread, but with the rights of whoever asks now.
        text = _TRY_AGAIN + ended.missed.body if request.kind in ("work", "plan") else request.text
        again = Request(unique_id(), task.id, context.member, request.address, text, request.kind)
        self._admission.submit(task, replace(again, publish=request.publish))
        ended.missed = None
        return [phrase("Trying again, in task `{task}`.", task=request.task)]

    def _waits(self, context: MessageContext, code: str) -> bool:
        address = self._approvals.address_of(code)
        return address is not None and address.chat == context.member.chat

    def commands(self) -> tuple[ChatCommand, ...]:
        return (
            ChatCommand(
                ("cards", "卡片"),
                "cards [CODE]",
                phrase("the cards that wait for you"),
                self._cards,
                takes=f"({CARD_CODE})?",
            ),
            ChatCommand(
                ("retry", "重试"),
                "retry CODE",
                phrase("try an expired card again"),
                self._retry,
                takes=CARD_CODE,
            ),
        )


def _may_show(context: MessageContext, pending: PendingApproval) -> bool:
    """A room sees only the calls that it has seen already."""
    return context.address.place.direct or context.address.room == pending.card.address.room


def _line(context: MessageContext, pending: PendingApproval) -> Block:
    composer, approval = context.outbox.composer, pending.approval
    what: Phrase | str = phrase("in another room")
    if _may_show(context, pending):
        what = shortened(make_visible(composer.text(approval.body[:8000])), _LONGEST_CALL)
    about = phrase(
        "{what} · {person} · {minutes} min",
        what=what,
        person=approval.request.member,
        minutes=pending.builder.minutes_left,
    )
    spans = [Span(pending.code, code=True), Span(f" {composer.text(about)}")]
    address = pending.card.address  # until the card's receipt comes, this leads to its request
    card = replace(address, reply_to=pending.card.message_id or address.reply_to)
    if link := link_to(context.outbox, card):
        spans += Span(" · "), Span(composer.text(phrase("open")), link=link)
    return Paragraph(tuple(spans), depth=1, marker="•")
