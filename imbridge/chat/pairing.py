"""Let people in by a pairing code, and turn the others away without becoming a way to flood."""

import re

from imbridge.chat.commands.command import fold
from imbridge.chat.context import MessageContext
from imbridge.common.codes import PAIRING_CODE
from imbridge.common.values import Member
from imbridge.ports.phrase import Phrase, phrase
from imbridge.tasks.services import Services
from imbridge.util.throttle import Throttle

_PAIRING = re.compile(rf"(?:/?(?:pair|start)\s+)?`?({PAIRING_CODE})`?[.!。]?")
_GUESSES_PER_HOUR = 5
_NOTICES_PER_HOUR = 30  # to all strangers together
_RECORDS_PER_MINUTE = 120  # a log that strangers could fill would deny every call


class Doorman:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._per_hour = Throttle(3600)

    def pair(self, context: MessageContext) -> bool:
        """True if the message was a pairing code, right or wrong."""
        message, member, services = context.message, context.member, self._services
        found = _PAIRING.fullmatch(fold(message.text[:100]).strip())
        if not found or message.sender.doubt:
            return False
        if not self._per_hour.allows(f"guess {member.id}", _GUESSES_PER_HOUR):
            self.turn_away(context, phrase("Too many wrong codes. Try again in an hour."))
            return True
        with services.store.transaction(synced=True):
            if not services.store.inbox.first_sight(f"{member.chat} {message.key}"):
                return True
            if role := services.store.people.redeem(found[1], member):
                services.audit.append("admin", action="pair", person=member.id, role=role)
                context.outbox.send(context.address, _welcome(member, context.is_approver))
            else:
                wrong = phrase("That code is wrong, used or expired. Ask the owner for a new one.")
                self.record(member, "pairing", wrong)
                context.outbox.send_if_quota(context.address, wrong)
        return True

    def turn_away(self, context: MessageContext, reason: Phrase | None = None) -> None:
        member = context.member
        reason = reason or context.message.sender.doubt or not_allowed(member)
        self.record(member, "message", reason)
        if self.may_tell(f"{member.id} {reason.template}"):
            context.outbox.send(context.address, reason)

    def may_tell(self, key: str) -> bool:
        allows = self._per_hour.allows
        return allows(f"told {key}", 1) and allows("told anyone", _NOTICES_PER_HOUR)

    def record(self, member: Member, what: str, reason: Phrase) -> None:
        if self._services.per_minute.allows("refusal records", _RECORDS_PER_MINUTE):
            self._services.note("refused", person=member.id, what=what, reason=str(reason))


def not_allowed(member: Member) -> Phrase:
    return phrase(
        "You are not allowed to use this bot. Your id is `{id}`; its owner can add you.",
        id=member.user_id,
    )


def _welcome(member: Member, approver: bool) -> Phrase:
    if approver:
        return phrase(
            "Welcome, {person}. You can give me work and decide cards. Try `help`.", person=member
        )
    return phrase("Welcome, {person}. You can give me work. Try `help`.", person=member)
