"""Let people in by a pairing code."""

import re

from imbridge.audit import AuditLog
from imbridge.chat.command import fold
from imbridge.chat.context import MessageContext
from imbridge.chat.refusals import RefusalNotices
from imbridge.common.codes import PAIRING_CODE
from imbridge.common.values import Member
from imbridge.ports.phrase import Phrase, phrase
from imbridge.store import Store
from imbridge.util.throttle import Throttle

_PAIRING = re.compile(rf"(?:/?(?:pair|start)\s+)?`?({PAIRING_CODE})`?[.!。]?")
_GUESSES_PER_HOUR = 5


class Pairing:
    """Redeems pairing codes, and limits guesses."""

    def __init__(self, store: Store, audit: AuditLog, refusals: RefusalNotices) -> None:
        self._store = store
        self._audit = audit
        self._refusals = refusals
        self._guesses = Throttle(3600)

    def pair(self, context: MessageContext) -> bool:
        """True if the message was a pairing code, right or wrong."""
        message, member = context.message, context.member
        found = _PAIRING.fullmatch(fold(message.text[:100]).strip())
        if not found or message.sender.doubt:
            return False
        if not self._guesses.allows(member.id, _GUESSES_PER_HOUR):
            self._refusals.refuse(context, phrase("Too many wrong codes. Try again in an hour."))
            return True
        with self._store.transaction(synced=True):
            if not self._store.inbox.first_sight(f"{member.chat} {message.key}"):
                return True
            if role := self._store.people.redeem(found[1], member):
                self._audit.append("admin", action="pair", person=member.id, role=role)
                context.outbox.send(context.address, _welcome(member, context.is_approver))
            else:
                wrong = phrase("That code is wrong, used or expired. Ask the owner for a new one.")
                self._refusals.record(member, "pairing", wrong)
                context.outbox.send_if_quota(context.address, wrong)
        return True


def _welcome(member: Member, approver: bool) -> Phrase:
    if approver:
        return phrase(
            "Welcome, {person}. You can give me work and decide cards. Try `help`.", person=member
        )
    return phrase("Welcome, {person}. You can give me work. Try `help`.", person=member)
