"""What becomes of a message. It is checked, stored and routed before it is acknowledged."""

import logging
import re
import time
from dataclasses import replace
from functools import partial

from imbridge.audit import AuditError
from imbridge.chat.commands import COMMANDS, show_help
from imbridge.chat.commands.approvals import (
    answered_question,
    card_in_doubt_for_text,
    card_in_doubt_for_word,
    code_in,
)
from imbridge.chat.commands.command import ParsedCommand, Reply, recognise
from imbridge.chat.context import MessageContext
from imbridge.chat.pairing import Doorman
from imbridge.delivery.live_card import LiveCard
from imbridge.ports.chat import Message
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store import StoreError
from imbridge.tasks.admission import Overloaded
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
    if not any(pending.card.awaits_receipt for pending in services.approvals.waiting):
        return None
    context = _context(services, chat, message)
    if message.sender.doubt or not context.message.text or _SHELL.match(context.message.text):
        return None
    invocation, pending = _invocation(context), None
    if invocation is None:
        pending = None if message.attachments else card_in_doubt_for_text(context)
    elif invocation.command.names[0] in _DECISIONS and not code_in(invocation.argument or ""):
        pending = card_in_doubt_for_word(context)
    return pending.card if pending else None


def _context(services: Services, chat: str, message: Message) -> MessageContext:
    text = message.text.encode(errors="replace").decode().strip()
    return MessageContext(services, chat, replace(message, text=text))


def take_in(services: Services, doorman: Doorman, chat: str, message: Message) -> None:
    context = _context(services, chat, message)
    try:
        _take_in(context, doorman)
    except (StoreError, AuditError) as error:
        log.error("A message from %s was not taken: %s", context.member.id, error)
        fault = phrase(
            "This message was not taken, because the bridge cannot write to its disk. "
            "Tell its owner, and send it again later."
        )
        _refuse_unstored(context, fault)


def _refuse_unstored(context: MessageContext, *reasons: Phrase) -> None:
    allows = context.services.per_minute.allows
    if context.message.addressed and allows(f"fault {context.member.id}", 3):
        context.outbox.send(context.address, *reasons)


def _take_in(context: MessageContext, doorman: Doorman) -> None:
    services, message, member = context.services, context.message, context.member
    if message.addressed and doorman.pair(context):
        return
    if message.sender.doubt or not services.access.role(member):
        if message.addressed:
            doorman.turn_away(context)
        return
    invocation = _invocation(context)
    if not message.addressed and not _stands_out(context, invocation):
        return
    key = f"{member.chat} {message.key}"
    if services.store.inbox.has_seen(key):
        return
    if invocation and invocation.command.names[0] in _HALTS:
        _halt(context, invocation, key)
    elif services.reserve.disk_is_full and not (invocation or _needs_no_agent(context)):
        _refuse_unstored(context, phrase("This message was not taken."), _DISK_IS_FULL)
    else:
        _store_and_act(context, doorman, invocation, key)


def _needs_no_agent(context: MessageContext) -> bool:
    return bool(_SHELL.match(context.message.text) or answered_question(context))


def _halt(context: MessageContext, invocation: ParsedCommand, key: str) -> None:
    """It takes effect whatever the disk does, so it is not part of a transaction that can fail."""
    services, store = context.services, context.services.store
    services.reserve.make_room()
    try:
        _check(context)
        reply = [*_obey(context, invocation)]
    except StoreError:
        raise
    except Problem as refusal:
        reply = [refusal.reason]
    store.when_possible(partial(store.inbox.first_sight, key))
    reply += [_DISK_IS_FULL] * services.reserve.disk_is_full + [_NOT_SAVED] * store.is_behind
    if reply:
        context.outbox.send(context.address, *reply)


def _store_and_act(
    context: MessageContext, doorman: Doorman, invocation: ParsedCommand | None, key: str
) -> None:
    services, member = context.services, context.member
    services.reserve.make_room()
    with services.store.transaction(synced=True):
        services.store.inbox.first_sight(key)
        try:
            _check(context)
            reply = _obey(context, invocation) if invocation else _pass_on(context)
        except StoreError:
            raise
        except Overloaded as refusal:
            doorman.record(member, "message", refusal.reason)
            first = services.per_minute.allows(f"overloaded {member.id}", 1)
            (context.outbox.send if first else context.outbox.send_if_quota)(
                context.address, refusal.reason
            )
            return
        except Problem as refusal:
            reply = [refusal.reason]
        room = context.address.room
        if services.reserve.disk_is_full and services.per_minute.allows(f"full disk {room}", 1):
            reply = [*reply, _DISK_IS_FULL]
        if reply:
            context.outbox.send(context.address, *reply)


def _invocation(context: MessageContext) -> ParsedCommand | None:
    invocation = recognise(context.message.text[:_LONGEST_MESSAGE], COMMANDS)
    if invocation and not invocation.slash and (only_if := invocation.command.only_if):
        return invocation if only_if(context, invocation.argument or "") else None
    return invocation


def _stands_out(context: MessageContext, invocation: ParsedCommand | None) -> bool:
    """Without a mention, only what cannot be people talking among themselves is taken."""
    if invocation is None:
        return _answers_in_its_thread(context)
    if invocation.slash:
        return True
    if invocation.command.names[0] == "stop":
        task = context.task if context.address.place.thread else None
        return task is not None and task.id in context.services.queue.running
    return invocation.command.names[0] in _DECISIONS and bool(code_in(invocation.argument or ""))


def _answers_in_its_thread(context: MessageContext) -> bool:
    """The card asks for a reply, so the person who was asked needs no mention."""
    text = context.message.text
    if not (text and context.address.place.thread) or "@" in text or _SHELL.match(text):
        return False
    question = answered_question(context)
    return question is not None and question.approval.request.member.id == context.member.id


def _check(context: MessageContext) -> None:
    message, limits = context.message, context.services.config.now.limits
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


def _obey(context: MessageContext, invocation: ParsedCommand) -> Reply:
    command, per_minute = invocation.command, context.services.per_minute
    if not command.urgent and not per_minute.allows(
        f"command {context.member.id}", _COMMANDS_PER_MINUTE
    ):
        raise Overloaded(
            phrase("That is more than {count} commands in a minute.", count=_COMMANDS_PER_MINUTE)
        )
    if command.approvers_only and not context.is_approver:
        raise Problem(phrase("Only an approver can do that."))
    if invocation.argument is None:
        raise Problem(
            phrase(
                "Write it as `{usage}`. If this was for the agent, start with another word.",
                usage=command.usage,
            )
        )
    return command.run(context, invocation.argument)


def _pass_on(context: MessageContext) -> Reply:
    message, text = context.message, context.message.text
    reply: list[Phrase] = []
    if message.unsupported:
        reply = [phrase("I cannot pass on this kind of content: {kind}.", kind=message.unsupported)]
    question = answered_question(context)
    if question and not text:
        return [*reply, phrase("Card `{code}` is waiting for an answer.", code=question.code)]
    in_a_thread = context.address.place.thread not in (None, message.ref.id)
    has_context = bool(message.quotes or (in_a_thread and not context.task))
    if not (text or message.attachments or (has_context and not message.unsupported)):
        return reply or show_help(context)
    if _SHELL.match(text):
        context.submit(text[1:].strip(), "shell")
        if message.attachments:
            reply.append(phrase("Files reach only the agent, not a `!` command."))
    elif question:
        context.services.approvals.vote(question, context.member, "answer", text)
    else:
        planning = context.chosen("plan")
        context.submit(text, "plan" if planning else "work")
        if planning:
            context.choose("plan", None)
    return reply
