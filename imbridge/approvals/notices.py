"""The messages around a card, which make sure that the right people see it."""

from contextlib import suppress
from dataclasses import replace

from imbridge.approvals.pending import EndedApproval, PendingApproval
from imbridge.common.values import Address, Member
from imbridge.delivery import plain_card
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import ChatError
from imbridge.ports.phrase import Phrase, phrase
from imbridge.store.outbox import OutboxEntry, Priority

_MOST_TOLD_DIRECTLY = 10


def announce(outbox: Outbox, pending: PendingApproval) -> None:
    """Tell whoever cannot see a card that has just been posted."""
    request = pending.approval.request
    if pending.builder.is_elsewhere:
        sent = phrase(
            "A call needs approval. Its card `{code}` was sent to the approvers.", code=pending.code
        )
        outbox.send(request.address, sent, task=request.task)
    elif _is_out_of_sight(pending):
        hidden = phrase(
            "A card waits for you in someone else's direct messages. "
            "To see it, send `cards {code}`.",
            code=pending.code,
        )
        outbox.live.start(_tell_directly(outbox, pending, hidden))


def remind(outbox: Outbox, pending: PendingApproval) -> None:
    card, builder = pending.card, pending.builder
    reminder = phrase(
        "Card `{code}` is still waiting, and expires in {minutes} min.",
        code=pending.code,
        minutes=builder.minutes_left,
    )
    document = outbox.composer.document([reminder])
    parts = plain_card.render_for(outbox.chat, builder.mentions(pending.votes), document)
    address = replace(card.address, reply_to=card.message_id)
    outbox.store_and_send(OutboxEntry(address, parts, Priority.CARD, pending.approval.request.task))
    if _is_out_of_sight(pending):
        outbox.live.start(_tell_directly(outbox, pending, reminder))


def too_late(ended: EndedApproval | None, member: Member) -> Phrase:
    """The answer to a decision on a card that does not wait."""
    if ended is None or ended.address.chat != member.chat:
        return phrase(
            "That card has expired or was already decided. Nothing was changed. "
            "To try again, ask again in its task."
        )
    if ended.missed:
        return phrase(
            "That card has expired. Nothing was changed. To try again, send `retry {code}`.",
            code=ended.code,
        )
    return phrase("That card has expired or was already decided. Nothing was changed.")


def _is_out_of_sight(pending: PendingApproval) -> bool:
    """It is in the direct messages of someone who cannot decide it alone."""
    if pending.builder.is_elsewhere or not pending.card.address.place.direct:
        return False
    return pending.votes.missing > pending.votes.waits_for(pending.approval.request.member)


async def _tell_directly(outbox: Outbox, pending: PendingApproval, news: Phrase) -> None:
    asker = pending.approval.request.member
    others = [member for member in pending.votes.awaited() if member.id != asker.id]
    for member in others[:_MOST_TOLD_DIRECTLY]:
        with suppress(ChatError):  # the card still stands, and `cards` lists it
            place = await outbox.chat.direct_place(member.user_id)
            if not pending.future.done():
                outbox.send(Address(member.chat, place), news)
