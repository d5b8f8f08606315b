"""Decide cards by typing, and look after what has been allowed."""

import re
import time
from functools import partial

from imbridge.codes import CARD_CODE
from imbridge.delivery.compose import Bullet
from imbridge.gate.desk import Ended, Pending
from imbridge.gate.matter import Action
from imbridge.ports.phrase import Problem, phrase
from imbridge.tasks.commands.command import Command, Reply, fold
from imbridge.tasks.exchange import Exchange
from imbridge.values import Address

_CODE_LENGTH = 6
_CODE_AND_TEXT = rf"{CARD_CODE}(?![a-z0-9]).*"
_CONFUSION_SECONDS = 60


def code_in(argument: str) -> str:
    named = re.fullmatch(_CODE_AND_TEXT, fold(argument), re.DOTALL)
    return fold(argument[:_CODE_LENGTH]) if named else ""


def _decide(action: Action, exchange: Exchange, argument: str) -> Reply:
    desk, member, code = exchange.services.desk, exchange.member, code_in(argument)
    text = re.sub(r"\A[\s:：,，]+", "", argument[len(code) :])
    if action == "grant" and not code:
        action = "approve"  # the word alone, like 允许, means no more than yes
    if text and action in ("approve", "grant"):
        raise Problem(phrase("Nothing was approved. Send the word and the code, and nothing more."))
    try:
        pending = desk.find(member, code) if code else _meant_card(exchange)
        result = desk.vote(pending, member, action, text)
    except Problem as refusal:
        exchange.services.note("refused", person=member.id, what=action, reason=str(refusal))
        raise
    # The card itself shows the result to those who can see it.
    return [] if _is_here(exchange, pending.card.address) else [result]


def _meant_card(exchange: Exchange) -> Pending:
    """Without a code, there must be no doubt about which card the person was looking at."""
    message = exchange.message
    if not (here := _cards_here(exchange)):
        raise Problem(phrase("No card is waiting here. For one elsewhere, add its code."))
    if _is_a_reply(exchange):
        meant = [each for each in here if each.card.message_id == message.replies_to]
    else:
        deciders = ([member.id for member in each.by] for each in _just_ended(exchange))
        own = all(exchange.member.id in people for people in deciders)
        meant = here if own and here[0].card.was_shown_by(message.sent_at) else []
    if len(meant) != 1:
        raise Problem(phrase("It is not certain which card you mean. Add the code from the card."))
    return meant[0]


def card_in_doubt_for_word(exchange: Exchange) -> Pending | None:
    """The card that a word without a code may mean, if only its receipt can tell."""
    here = _cards_here(exchange)
    if _is_a_reply(exchange):
        in_doubt = not any(each.card.message_id == exchange.message.replies_to for each in here)
        return next((each for each in here if in_doubt and _may_be_seen(exchange, each)), None)
    return here[0] if len(here) == 1 and _may_be_seen(exchange, here[0]) else None


def card_in_doubt_for_text(exchange: Exchange) -> Pending | None:
    """The question that a plain message may answer, if only its receipt can tell."""
    for pending in exchange.services.desk.waiting:
        matter, address = pending.matter, pending.card.address
        if matter.kind != "question" or address.room != exchange.address.room:
            continue
        # A reply finds its task by the card's id, which comes with the receipt.
        if _may_be_seen(exchange, pending) and (
            _is_a_reply(exchange) or (exchange.task and exchange.task.id == matter.request.task)
        ):
            return pending
    return None


def _may_be_seen(exchange: Exchange, pending: Pending) -> bool:
    return pending.card.awaits_receipt and pending.ballot.is_entitled(exchange.member)


def _is_a_reply(exchange: Exchange) -> bool:
    return exchange.message.replies_to not in (None, exchange.address.place.thread)


def _cards_here(exchange: Exchange) -> list[Pending]:
    waiting = exchange.services.desk.waiting
    return [each for each in waiting if _is_here(exchange, each.card.address)]


def _is_about_a_card(exchange: Exchange, argument: str) -> bool:
    """A bare "同意" may also answer the agent: its open question, or what it last proposed."""
    services, task, replies_to = exchange.services, exchange.task, exchange.message.replies_to
    if code_in(argument) or task is None or services.runner.traits(task.agent).commands_only:
        return True
    if here := _cards_here(exchange):
        return any(each.matter.kind != "question" for each in here)
    to_an_old_card = replies_to and any(e.message_id == replies_to for e in services.desk.ended)
    return task.id in services.queue.running or bool(to_an_old_card or _just_ended(exchange))


def _just_ended(exchange: Exchange) -> list[Ended]:
    return [
        each
        for each in exchange.services.desk.ended
        if _is_here(exchange, each.address) and time.time() - each.at < _CONFUSION_SECONDS
    ]


def _is_here(exchange: Exchange, address: Address) -> bool:
    own = exchange.address
    return address.room == own.room and (
        (address.place.thread, address.place.topic) == (own.place.thread, own.place.topic)
    )


def answered_question(exchange: Exchange) -> Pending | None:
    """The one open question of its task that a plain message would answer."""
    desk, message, member = exchange.services.desk, exchange.message, exchange.member
    if message.attachments:
        return None
    questions = [
        pending
        for pending in desk.waiting
        if exchange.task
        and (pending.matter.kind, pending.matter.request.task) == ("question", exchange.task.id)
        and pending.card.address.room == exchange.address.room
        and pending.card.was_shown_by(message.sent_at)
        and pending.ballot.is_entitled(member)
    ]
    replied_to = [each for each in questions if each.card.message_id == message.replies_to]
    return meant[0] if len(meant := replied_to or questions) == 1 else None


def _grants(exchange: Exchange, _: str) -> Reply:
    grants = exchange.services.grants.of_task(exchange.require_task().id)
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


def _revoke(exchange: Exchange, prefix: str) -> Reply:
    services, task = exchange.services, exchange.require_task()
    grants = [g for g in services.grants.of_task(task.id) if prefix in ("", "all", g.prefix)]
    services.grants.revoke(grants)
    prefixes = [grant.prefix for grant in grants]
    services.note(
        "admin", action="revoke", task=task.id, person=exchange.member.id, grants=prefixes
    )
    if not grants:
        return [phrase("This task has no such grant.")]
    return [phrase("Revoked: {grants}. These will ask again.", grants=", ".join(prefixes))]


def _names_a_grant(exchange: Exchange, prefix: str) -> bool:
    grants = exchange.services.grants.of_task(exchange.task.id) if exchange.task else []
    return prefix in ("", "all", *(grant.prefix for grant in grants))


COMMANDS = (
    Command(
        ("approve", "同意", "允许", "批准"),
        "approve CODE",
        phrase("approve a card"),
        partial(_decide, "approve"),
        takes=f"({_CODE_AND_TEXT})?",
        only_if=_is_about_a_card,
        urgent=True,
    ),
    Command(
        ("allow", "本任务内允许"),
        "allow CODE",
        phrase("approve it, and allow the same for this task"),
        partial(_decide, "grant"),
        takes=f"({_CODE_AND_TEXT})?",
        only_if=_is_about_a_card,
        urgent=True,
    ),
    Command(
        ("deny", "拒绝"),
        "deny CODE [reason]",
        phrase("deny a card"),
        partial(_decide, "deny"),
        takes=f"({_CODE_AND_TEXT})?",
        text_after_colon=True,
        only_if=_is_about_a_card,
        urgent=True,
    ),
    Command(
        ("answer", "回答"),
        "answer CODE TEXT",
        phrase("answer the agent's question"),
        partial(_decide, "answer"),
        takes=_CODE_AND_TEXT,
        urgent=True,
    ),
    Command(("grants",), "grants", phrase("what is allowed for this task"), _grants),
    Command(
        ("revoke",),
        "revoke [PREFIX]",
        phrase("take that back"),
        _revoke,
        takes=".*",
        only_if=_names_a_grant,
        urgent=True,
    ),
)
