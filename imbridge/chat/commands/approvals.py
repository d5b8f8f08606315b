"""Decide cards by typing, and look after what has been allowed."""

import re
import time
from functools import partial

from imbridge.approvals.approvals import EndedApproval, PendingApproval
from imbridge.approvals.request import Vote
from imbridge.chat.commands.command import ChatCommand, Reply, fold
from imbridge.chat.context import MessageContext
from imbridge.common.codes import CARD_CODE
from imbridge.common.values import Address
from imbridge.delivery.compose import Bullet
from imbridge.ports.phrase import Problem, phrase

_CODE_LENGTH = 6
_CODE_AND_TEXT = rf"{CARD_CODE}(?![a-z0-9]).*"
_CONFUSION_SECONDS = 60


def code_in(argument: str) -> str:
    named = re.fullmatch(_CODE_AND_TEXT, fold(argument), re.DOTALL)
    return fold(argument[:_CODE_LENGTH]) if named else ""


def _decide(action: Vote, context: MessageContext, argument: str) -> Reply:
    approvals, member, code = context.services.approvals, context.member, code_in(argument)
    text = re.sub(r"\A[\s:：,，]+", "", argument[len(code) :])
    if action == "grant" and not code:
        action = "approve"  # the word alone, like 允许, means no more than yes
    if text and action in ("approve", "grant"):
        raise Problem(phrase("Nothing was approved. Send the word and the code, and nothing more."))
    try:
        pending = approvals.find(member, code) if code else _meant_card(context)
        result = approvals.vote(pending, member, action, text)
    except Problem as refusal:
        context.services.note("refused", person=member.id, what=action, reason=str(refusal))
        raise
    # The card itself shows the result to those who can see it.
    return [] if _is_here(context, pending.card.address) else [result]


def _meant_card(context: MessageContext) -> PendingApproval:
    """Without a code, there must be no doubt about which card the person was looking at."""
    message = context.message
    if not (here := _cards_here(context)):
        raise Problem(phrase("No card is waiting here. For one elsewhere, add its code."))
    if _is_a_reply(context):
        meant = [each for each in here if each.card.message_id == message.replies_to]
    else:
        deciders = ([member.id for member in each.by] for each in _just_ended(context))
        own = all(context.member.id in people for people in deciders)
        meant = here if own and here[0].card.was_shown_by(message.sent_at) else []
    if len(meant) != 1:
        raise Problem(phrase("It is not certain which card you mean. Add the code from the card."))
    return meant[0]


def card_in_doubt_for_word(context: MessageContext) -> PendingApproval | None:
    """The card that a word without a code may mean, if only its receipt can tell."""
    here = _cards_here(context)
    if _is_a_reply(context):
        in_doubt = not any(each.card.message_id == context.message.replies_to for each in here)
        return next((each for each in here if in_doubt and _may_be_seen(context, each)), None)
    return here[0] if len(here) == 1 and _may_be_seen(context, here[0]) else None


def card_in_doubt_for_text(context: MessageContext) -> PendingApproval | None:
    """The question that a plain message may answer, if only its receipt can tell."""
    for pending in context.services.approvals.waiting:
        approval, address = pending.approval, pending.card.address
        if approval.kind != "question" or address.room != context.address.room:
            continue
        # A reply finds its task by the card's id, which comes with the receipt.
        if _may_be_seen(context, pending) and (
            _is_a_reply(context) or (context.task and context.task.id == approval.request.task)
        ):
            return pending
    return None


def _may_be_seen(context: MessageContext, pending: PendingApproval) -> bool:
    return pending.card.awaits_receipt and pending.votes.is_entitled(context.member)


def _is_a_reply(context: MessageContext) -> bool:
    return context.message.replies_to not in (None, context.address.place.thread)


def _cards_here(context: MessageContext) -> list[PendingApproval]:
    waiting = context.services.approvals.waiting
    return [each for each in waiting if _is_here(context, each.card.address)]


def _is_about_a_card(context: MessageContext, argument: str) -> bool:
    """A bare "同意" may also answer the agent: its open question, or what it last proposed."""
    services, task, replies_to = context.services, context.task, context.message.replies_to
    if code_in(argument) or task is None or services.runner.traits(task.agent).commands_only:
        return True
    if here := _cards_here(context):
        return any(each.approval.kind != "question" for each in here)
    to_an_old_card = replies_to and any(
        e.message_id == replies_to for e in services.approvals.ended
    )
    return task.id in services.queue.running or bool(to_an_old_card or _just_ended(context))


def _just_ended(context: MessageContext) -> list[EndedApproval]:
    return [
        each
        for each in context.services.approvals.ended
        if _is_here(context, each.address) and time.time() - each.at < _CONFUSION_SECONDS
    ]


def _is_here(context: MessageContext, address: Address) -> bool:
    own = context.address
    return address.room == own.room and (
        (address.place.thread, address.place.topic) == (own.place.thread, own.place.topic)
    )


def answered_question(context: MessageContext) -> PendingApproval | None:
    """The one open question of its task that a plain message would answer."""
    approvals, message, member = context.services.approvals, context.message, context.member
    if message.attachments:
        return None
    questions = [
        pending
        for pending in approvals.waiting
        if context.task
        and (pending.approval.kind, pending.approval.request.task) == ("question", context.task.id)
        and pending.card.address.room == context.address.room
        and pending.card.was_shown_by(message.sent_at)
        and pending.votes.is_entitled(member)
    ]
    replied_to = [each for each in questions if each.card.message_id == message.replies_to]
    return meant[0] if len(meant := replied_to or questions) == 1 else None


def _grants(context: MessageContext, _: str) -> Reply:
    grants = context.services.grants.of_task(context.require_task().id)
    lines = [
        phrase(
            "`{prefix}` for {person}, for {minutes} more min",
            prefix=grant.prefix,
            person=grant.holder,
            minutes=max(1, round((grant.expires_at - time.time()) / 60)),
        )
        for grant in grants
    ]
    return [*map(Bullet, lines)] or [phrase("This task has no grants.")]


def _revoke(context: MessageContext, prefix: str) -> Reply:
    services, task = context.services, context.require_task()
    grants = [g for g in services.grants.of_task(task.id) if prefix in ("", "all", g.prefix)]
    services.grants.revoke(grants)
    prefixes = [grant.prefix for grant in grants]
    services.note("admin", action="revoke", task=task.id, person=context.member.id, grants=prefixes)
    if not grants:
        return [phrase("This task has no such grant.")]
    return [phrase("Revoked: {grants}. These will ask again.", grants=", ".join(prefixes))]


def _names_a_grant(context: MessageContext, prefix: str) -> bool:
    grants = context.services.grants.of_task(context.task.id) if context.task else []
    return prefix in ("", "all", *(grant.prefix for grant in grants))


COMMANDS = (
    ChatCommand(
        ("approve", "同意", "允许", "批准"),
        "approve CODE",
        phrase("approve a card"),
        partial(_decide, "approve"),
        takes=f"({_CODE_AND_TEXT})?",
        only_if=_is_about_a_card,
        urgent=True,
    ),
    ChatCommand(
        ("allow", "本任务内允许"),
        "allow CODE",
        phrase("approve it, and allow the same for this task"),
        partial(_decide, "grant"),
        takes=f"({_CODE_AND_TEXT})?",
        only_if=_is_about_a_card,
        urgent=True,
    ),
    ChatCommand(
        ("deny", "拒绝"),
        "deny CODE [reason]",
        phrase("deny a card"),
        partial(_decide, "deny"),
        takes=f"({_CODE_AND_TEXT})?",
        text_after_colon=True,
        only_if=_is_about_a_card,
        urgent=True,
    ),
    ChatCommand(
        ("answer", "回答"),
        "answer CODE TEXT",
        phrase("answer the agent's question"),
        partial(_decide, "answer"),
        takes=_CODE_AND_TEXT,
        urgent=True,
    ),
    ChatCommand(("grants",), "grants", phrase("what is allowed for this task"), _grants),
    ChatCommand(
        ("revoke",),
        "revoke [PREFIX]",
        phrase("take that back"),
        _revoke,
        takes=".*",
        only_if=_names_a_grant,
        urgent=True,
    ),
)
