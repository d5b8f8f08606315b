"""What becomes of a message. It is checked, stored and routed before it is acknowledged."""

import logging
import re
import time
from dataclasses import replace
from functools import partial

from imbridge.delivery.live_card import LiveCard
from imbridge.gate.audit import AuditError
from imbridge.ports.chat import Message
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store import StoreError
from imbridge.tasks.admission import Overloaded
from imbridge.tasks.commands import COMMANDS, show_help
from imbridge.tasks.commands.command import Invocation, Reply, recognise
from imbridge.tasks.commands.deciding import (
    answered_question,
    card_in_doubt_for_text,
    card_in_doubt_for_word,
    code_in,
)
from imbridge.tasks.doorman import Doorman
from imbridge.tasks.exchange import Exchange
from imbridge.tasks.services import Services

log = logging.getLogger(__name__)

_LONGEST_MESSAGE = 100_000  # characters
_MOST_ATTACHMENTS = 20
_COMMANDS_PER_MINUTE = 60
# "!!" and "！好" are exclamations.
_SHELL = re.compile(r"!(?!!)|！(?=\s*[!-~])")
_DECISIONS = ("approve", "allow", "deny", "answer")
_HALTS = ("stop", "pause")

_DISK_IS_FULL = phrase(
    "The bridge's disk is full, so agents get no new work. Free some space with a command such as "
    "`!rm big.log`, or ask the owner: `imbridge tasks` shows what each task takes."
)
_NOT_SAVED = phrase(
    "Nothing can be saved now, so a restart may lift a pause or bring back queued work."
)


def card_to_wait_for(services: Services, chat: str, message: Message) -> LiveCard | None:
    """People can see a card, and answer it, before its receipt says which message it is."""
    if not any(pending.card.awaits_receipt for pending in services.desk.waiting):
        return None
    exchange = _exchange(services, chat, message)
    if message.sender.doubt or not exchange.message.text or _SHELL.match(exchange.message.text):
        return None
    invocation, pending = _invocation(exchange), None
    if invocation is None:
        pending = None if message.attachments else card_in_doubt_for_text(exchange)
    elif invocation.command.names[0] in _DECISIONS and not code_in(invocation.argument or ""):
        pending = card_in_doubt_for_word(exchange)
    return pending.card if pending else None


def _exchange(services: Services, chat: str, message: Message) -> Exchange:
    text = message.text.encode(errors="replace").decode().strip()
    return Exchange(services, chat, replace(message, text=text))


def take_in(services: Services, doorman: Doorman, chat: str, message: Message) -> None:
    exchange = _exchange(services, chat, message)
    try:
        _take_in(exchange, doorman)
    except (StoreError, AuditError) as error:
        log.error("A message from %s was not taken: %s", exchange.member.id, error)
        fault = phrase(
            "This message was not taken, because the bridge cannot write to its disk. "
            "Tell its owner, and send it again later."
        )
        _refuse_unstored(exchange, fault)


def _refuse_unstored(exchange: Exchange, *reasons: Phrase) -> None:
    allows = exchange.services.per_minute.allows
    if exchange.message.addressed and allows(f"fault {exchange.member.id}", 3):
        exchange.outlet.say(exchange.address, *reasons)


def _take_in(exchange: Exchange, doorman: Doorman) -> None:
    services, message, member = exchange.services, exchange.message, exchange.member
    if message.addressed and doorman.pair(exchange):
        return
    if message.sender.doubt or not services.access.role(member):
        if message.addressed:
            doorman.turn_away(exchange)
        return
    invocation = _invocation(exchange)
    if not message.addressed and not _stands_out(exchange, invocation):
        return
    key = f"{member.chat} {message.key}"
    if services.store.inbox.has_seen(key):
        return
    if invocation and invocation.command.names[0] in _HALTS:
        _halt(exchange, invocation, key)
    elif services.reserve.disk_is_full and not (invocation or _needs_no_agent(exchange)):
        _refuse_unstored(exchange, phrase("This message was not taken."), _DISK_IS_FULL)
    else:
        _store_and_act(exchange, doorman, invocation, key)


def _needs_no_agent(exchange: Exchange) -> bool:
    return bool(_SHELL.match(exchange.message.text) or answered_question(exchange))


def _halt(exchange: Exchange, invocation: Invocation, key: str) -> None:
    """It takes effect whatever the disk does, so it is not part of a transaction that can fail."""
    services, store = exchange.services, exchange.services.store
    services.reserve.make_room()
    try:
        _check(exchange)
        reply = [*_obey(exchange, invocation)]
    except StoreError:
        raise
    except Problem as refusal:
        reply = [refusal.reason]
    store.when_possible(partial(store.inbox.first_sight, key))
    reply += [_DISK_IS_FULL] * services.reserve.disk_is_full + [_NOT_SAVED] * store.is_behind
    if reply:
        exchange.outlet.say(exchange.address, *reply)


def _store_and_act(
    exchange: Exchange, doorman: Doorman, invocation: Invocation | None, key: str
) -> None:
    services, member = exchange.services, exchange.member
    services.reserve.make_room()
    with services.store.transaction(synced=True):
        services.store.inbox.first_sight(key)
        try:
            _check(exchange)
            reply = _obey(exchange, invocation) if invocation else _pass_on(exchange)
        except StoreError:
            raise
        except Overloaded as refusal:
            doorman.record(member, "message", refusal.reason)
            first = services.per_minute.allows(f"overloaded {member.id}", 1)
            (exchange.outlet.say if first else exchange.outlet.hint)(
                exchange.address, refusal.reason
            )
            return
        except Problem as refusal:
            reply = [refusal.reason]
        room = exchange.address.room
        if services.reserve.disk_is_full and services.per_minute.allows(f"full disk {room}", 1):
            reply = [*reply, _DISK_IS_FULL]
        if reply:
            exchange.outlet.say(exchange.address, *reply)


def _invocation(exchange: Exchange) -> Invocation | None:
    invocation = recognise(exchange.message.text[:_LONGEST_MESSAGE], COMMANDS)
    if invocation and not invocation.slash and (only_if := invocation.command.only_if):
        return invocation if only_if(exchange, invocation.argument or "") else None
    return invocation


def _stands_out(exchange: Exchange, invocation: Invocation | None) -> bool:
    """Without a mention, only what cannot be people talking among themselves is taken."""
    if invocation is None:
        return _answers_in_its_thread(exchange)
    if invocation.slash:
        return True
    if invocation.command.names[0] == "stop":
        task = exchange.task if exchange.address.place.thread else None
        return task is not None and task.id in exchange.services.queue.running
    return invocation.command.names[0] in _DECISIONS and bool(code_in(invocation.argument or ""))


def _answers_in_its_thread(exchange: Exchange) -> bool:
    """The card asks for a reply, so the person who was asked needs no mention."""
    text = exchange.message.text
    if not (text and exchange.address.place.thread) or "@" in text or _SHELL.match(text):
        return False
    question = answered_question(exchange)
    return question is not None and question.matter.request.member.id == exchange.member.id


def _check(exchange: Exchange) -> None:
    message, limits = exchange.message, exchange.services.config.now.limits
    if (age := time.time() - message.sent_at) > limits.message_age_seconds:
        raise Problem(
            phrase(
                "This was sent {minutes} min ago, while I was away, and is too old to act on. "
                "Send it again if you still want it.",
                minutes=max(1, round(age / 60)),
            )
        )
    if len(message.text) > _LONGEST_MESSAGE:
        raise Problem(
            phrase(
                "A message can have {count} characters. Send more as a file.",
                count=f"{_LONGEST_MESSAGE:,}",
            )
        )
    if len(message.attachments) > _MOST_ATTACHMENTS:
        raise Problem(phrase("A message can have {count} files.", count=_MOST_ATTACHMENTS))


def _obey(exchange: Exchange, invocation: Invocation) -> Reply:
    command, per_minute = invocation.command, exchange.services.per_minute
    if not command.urgent and not per_minute.allows(
        f"command {exchange.member.id}", _COMMANDS_PER_MINUTE
    ):
        raise Overloaded(
            phrase("That is more than {count} commands in a minute.", count=_COMMANDS_PER_MINUTE)
        )
    if command.approvers_only and not exchange.is_approver:
        raise Problem(phrase("Only an approver can do that."))
    if invocation.argument is None:
        raise Problem(
            phrase(
                "Write it as `{usage}`. If this was for the agent, start with another word.",
                usage=command.usage,
            )
        )
    return command.run(exchange, invocation.argument)


def _pass_on(exchange: Exchange) -> Reply:
    message, text = exchange.message, exchange.message.text
    reply: list[Phrase] = []
    if message.unsupported:
        reply = [phrase("I cannot pass on this kind of content: {kind}.", kind=message.unsupported)]
    question = answered_question(exchange)
    if question and not text:
        return [*reply, phrase("Card `{code}` is waiting for an answer.", code=question.code)]
    in_a_thread = exchange.address.place.thread not in (None, message.ref.id)
    has_context = bool(message.quotes or (in_a_thread and not exchange.task))
    if not (text or message.attachments or (has_context and not message.unsupported)):
        return reply or show_help(exchange)
    if _SHELL.match(text):
        exchange.submit(text[1:].strip(), "shell")
        if message.attachments:
            reply.append(phrase("Files reach only the agent, not a `!` command."))
    elif question:
        exchange.services.desk.vote(question, exchange.member, "answer", text)
    else:
        planning = exchange.chosen("plan")
        exchange.submit(text, "plan" if planning else "work")
        if planning:
            exchange.choose("plan", None)
    return reply
