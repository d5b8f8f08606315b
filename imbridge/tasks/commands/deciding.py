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
_CLOCK_TOLERANCE = 1  # Telegram dates a message to the second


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
    desk, message = exchange.services.desk, exchange.message
    here = [each for each in desk.waiting if _is_here(exchange, each.card.address)]
    if not here:
        raise Problem(phrase("No card is waiting here. For one elsewhere, add its code."))
    if message.replies_to not in (None, exchange.address.place.thread):
        meant = [each for each in here if each.card.message_id == message.replies_to]
    else:
        deciders = ([member.id for member in each.by] for each in _just_ended(exchange))
        own = all(exchange.member.id in people for people in deciders)
        shown_at = here[0].card.shown_at
        seen = shown_at is not None and shown_at <= message.sent_at + _CLOCK_TOLERANCE
        meant = here if own and seen else []
    if len(meant) != 1:
        raise Problem(phrase("It is not certain which card you mean. Add the code from the card."))
    return meant[0]


def _is_about_a_card(exchange: Exchange, argument: str) -> bool:
    """A bare "同意" may also answer the agent: its open question, or what it last proposed."""
    services, task, replies_to = exchange.services, exchange.task, exchange.message.replies_to
    if code_in(argument) or task is None or services.runner.traits(task.agent).commands_only:
        return True
    if here := [each for each in services.desk.waiting if _is_here(exchange, each.card.address)]:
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
        and (pending.card.shown_at or time.time()) <= message.sent_at + _CLOCK_TOLERANCE
        and pending.card.readable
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
