"""A bare "yes" decides no card, and must not be taken for work either."""

from imbridge.approvals.approvals import Approvals, PendingApproval
from imbridge.chat.cards import is_here
from imbridge.chat.command import Reply, fold
from imbridge.chat.context import MessageContext
from imbridge.ports.phrase import phrase
from imbridge.util.throttle import Throttle

_WORDS = {
    *("y", "yes", "yep", "yeah", "yup", "yes please", "ok", "okay", "sure", "fine", "lgtm"),
    *("go", "go ahead", "go on", "go for it", "do it", "proceed", "continue", "confirm"),
    *("approve", "approved", "allow", "n", "no", "nope", "deny", "denied", "reject"),
    *("👍", ":+1:", ":thumbsup:", "✅", ":white_check_mark:", "👎", ":-1:", "+1"),
    *("好", "好的", "是", "是的", "可以", "行", "嗯", "确认", "确定", "继续", "同意", "拒绝"),
    *("不", "不行", "不要"),
}
_MOST_CARDS = 3


class UndecidedCards:
    """Tells someone who seems to answer a card how it is decided."""

    def __init__(self, approvals: Approvals) -> None:
        self._approvals = approvals
        self._unasked = Throttle(3600)

    def advice(self, context: MessageContext) -> Reply:
        """Empty unless the message is such a word, and a card that it may mean is waiting."""
        message, member = context.message, context.member
        if message.attachments or fold(message.text[:40]).rstrip(".!。 ") not in _WORDS:
            return []
        waiting = (each for each in self._approvals.waiting if each.approval.kind != "question")
        cards = [each for each in waiting if _may_mean(context, each)]
        if not message.addressed:  # it may be said to someone else, so once is enough
            in_thread = cards if context.address.place.thread else []
            cards = [c for c in in_thread if self._unasked.allows(f"{c.code} {member.id}", 1)]
        return [
            phrase(
                "Card `{code}` is still undecided. Press one of its buttons, or type "
                "`approve {code}` or `deny {code}`.",
                code=pending.code,
            )
            if pending.votes.is_entitled(member)
            else phrase(
                "Card `{code}` is still undecided. It waits for an approver.", code=pending.code
            )
            for pending in cards[:_MOST_CARDS]
        ]

    def despite_voice(self, context: MessageContext) -> Reply:
        """A voice note is not transcribed until its turn, so it may be meant for any card."""
        if not any(each.spoken_by for each in context.message.attachments):
            return []
        cards = [each for each in self._approvals.waiting if _may_mean(context, each)]
        return [
            phrase(
                "A voice note decides no card, so `{code}` still waits. Press one of its buttons, "
                "or type.",
                code=pending.code,
            )
            for pending in cards[:_MOST_CARDS]
            if pending.votes.is_entitled(context.member)
        ]


def _may_mean(context: MessageContext, pending: PendingApproval) -> bool:
    if context.task and context.task.id == pending.approval.request.task:
        return True
    elsewhere = context.task and context.message.replies_to  # it answers another task
    entitled = pending.votes.is_entitled(context.member)
    return entitled and not elsewhere and is_here(context, pending.card.address)
