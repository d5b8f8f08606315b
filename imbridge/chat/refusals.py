"""Tell people that they were refused, at a rate that strangers cannot turn into a flood."""

from collections import OrderedDict

from imbridge.audit import AuditLog
from imbridge.chat.context import MessageContext
from imbridge.common.values import Member
from imbridge.config.live import LiveConfig
from imbridge.ports.phrase import Phrase, phrase
from imbridge.util.clock import monotonic
from imbridge.util.throttle import Throttle

_NOTICES_PER_HOUR = 30  # to all strangers of one chat together
_RECORDS_PER_MINUTE = 120  # a log that strangers could fill would deny every call
_STRANGER_SECONDS = 24 * 3600
_MOST_STRANGERS = 1000


class RefusalNotices:
    """Posts and audits refusals, each within a limit."""

    def __init__(self, config: LiveConfig, audit: AuditLog) -> None:
        self._config = config
        self._strangers: OrderedDict[str, tuple[Member, float]] = OrderedDict()
        self._audit = audit
        self._notices = Throttle(3600)
        self._records = Throttle(60)

    def refuse(self, context: MessageContext, reason: Phrase | None = None) -> None:
        member = context.member
        reason = reason or context.message.sender.doubt or self._note_stranger(member)
        self.record(member, "message", reason)
        if self.may_tell(member, reason.template):
            context.outbox.send(context.address, reason)

    def can_be_admitted(self, chat: str) -> bool:
        settings = self._config.now.chats.get(chat)
        return settings is not None and settings.admit_from_chat

    def strangers(self, chat: str) -> list[Member]:
        """Those who were refused lately only because they are not listed. The latest is last."""
        since = monotonic() - _STRANGER_SECONDS
        return [m for m, at in self._strangers.values() if m.chat == chat and at > since]

    def forget(self, member: Member) -> None:
        self._strangers.pop(member.id, None)

    def _note_stranger(self, member: Member) -> Phrase:
        self.forget(member)
        self._strangers[member.id] = member, monotonic()
        if len(self._strangers) > _MOST_STRANGERS:
            self._strangers.popitem(last=False)
        if not self.can_be_admitted(member.chat):
            return not_allowed(member)
        return phrase(
            "You are not allowed to use this bot. An approver can let you in with `admit {id}`.",
            id=member.user_id,
        )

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
