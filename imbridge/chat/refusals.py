"""Tell people that they were refused, at a rate that strangers cannot turn into a flood."""

from imbridge.audit import AuditLog
from imbridge.chat.context import MessageContext
from imbridge.common.values import Member
from imbridge.ports.phrase import Phrase, phrase
from imbridge.util.throttle import Throttle

_NOTICES_PER_HOUR = 30  # to all strangers of one chat together
_RECORDS_PER_MINUTE = 120  # a log that strangers could fill would deny every call


class RefusalNotices:
    """Posts and audits refusals, each within a limit."""

    def __init__(self, audit: AuditLog) -> None:
        self._audit = audit
        self._notices = Throttle(3600)
        self._records = Throttle(60)

    def refuse(self, context: MessageContext, reason: Phrase | None = None) -> None:
        member = context.member
        reason = reason or context.message.sender.doubt or not_allowed(member)
        self.record(member, "message", reason)
        if self.may_tell(member, reason.template):
            context.outbox.send(context.address, reason)

    def may_tell(self, member: Member, about: str) -> bool:
        allows = self._notices.allows
        return allows(f"{member.id} {about}", 1) and allows(member.chat, _NOTICES_PER_HOUR)

    def record(self, member: Member, what: str, reason: Phrase) -> None:
        if self._records.allows("", _RECORDS_PER_MINUTE):
            self._audit.try_append("refused", person=member.id, what=what, reason=str(reason))


def not_allowed(member: Member) -> Phrase:
    return phrase(
        "You are not allowed to use this bot. Your id is `{id}`; its owner can add you.",
        id=member.user_id,
    )
