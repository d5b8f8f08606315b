"""Check, store and route each message, before the chat is told that it has arrived."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals
from imbridge.audit import AuditError
from imbridge.chat.attention import Attention
from imbridge.chat.cards import DECISIONS, CardFinder, code_in
from imbridge.chat.command import SHELL, ParsedCommand, Reply, recognise
from imbridge.chat.commands import Commands
from imbridge.chat.context import MessageContext, OpenContext
from imbridge.chat.edits import Edits
from imbridge.chat.keyboard import keyboard_changes
from imbridge.chat.left_out import left_out
from imbridge.chat.pairing import Pairing
from imbridge.chat.pieces import Pieces
from imbridge.chat.refusals import RefusalNotices
from imbridge.chat.sizes import LONGEST_MESSAGE, check_size
from imbridge.chat.undecided import UndecidedCards
from imbridge.config.live import LiveConfig
from imbridge.delivery.live_card import LiveCard
from imbridge.ports.chat import Message
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store import Store, StoreError
from imbridge.store.reserve import Reserve
from imbridge.tasks.admission import Overloaded
from imbridge.turn.talk import RecentTalk
from imbridge.util.clock import Clock
from imbridge.util.throttle import Throttle

log = logging.getLogger(__name__)

_COMMANDS_PER_MINUTE = 60
_HALTS = ("stop", "pause")

_DISK_IS_FULL = phrase(
    "The bridge's disk is full, so agents get no new work. Free some space with a command such as "
    "`!rm big.log`, or ask the owner: `imbridge tasks` shows what each task takes."
)
_NOT_SAVED = phrase(
    "Nothing can be saved now, so a restart may lift a pause or bring back queued work."
)


class Intake:
    """Decides what a message is: a pairing code, a command, an answer, or work."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        access: Access,
        reserve: Reserve,
        approvals: Approvals,
        pairing: Pairing,
        refusals: RefusalNotices,
        commands: Commands,
        cards: CardFinder,
        attention: Attention,
        pieces: Pieces,
        talk: RecentTalk,
        open_context: OpenContext,
        clock: Clock,
    ) -> None:
        self._config = config
        self._store = store
        self._access = access
        self._reserve = reserve
        self._approvals = approvals
        self._pairing = pairing
        self._refusals = refusals
        self._commands = commands
        self._cards = cards
        self._attention = attention
        self._pieces = pieces
        self._talk = talk
        self._edits = Edits(store)
        self._undecided = UndecidedCards(approvals)
        self._open_context = open_context
        self._clock = clock
        self._commands_sent = Throttle(60)
        self._notices = Throttle(60)

    def handle_message(self, chat: str, message: Message) -> None:
        context = self._context(chat, message)
        try:
            self._route(context)
        except (StoreError, AuditError) as error:
            log.error("A message from %s was not taken: %s", context.member.id, error)
            fault = phrase(
                "This message was not taken, because the bridge cannot write to its disk. "
                "Tell its owner, and send it again later."
            )
            self._refuse_for_good(context, fault)

    def card_to_wait_for(self, chat: str, message: Message) -> LiveCard | None:
        """People can see a card, and answer it, before its receipt says which message it is."""
        if not any(pending.card.awaits_receipt for pending in self._approvals.waiting):
            return None
        context = self._context(chat, message)
        if (
            message.sender.doubt
            or message.edited
            or not context.message.text
            or SHELL.match(context.message.text)
        ):
            return None
        parsed, pending = self._parse_command(context), None
        if parsed is None:
            pending = None if message.attachments else self._cards.card_in_doubt_for_text(context)
        elif parsed.command.names[0] in DECISIONS and not code_in(parsed.argument or ""):
            pending = self._cards.card_in_doubt_for_word(context)
        return pending.card if pending else None

    def _context(self, chat: str, message: Message) -> MessageContext:
        text = message.text.encode(errors="replace").decode().strip()
        return self._open_context(chat, replace(message, text=text))

    def _refuse_unstored(self, context: MessageContext, *reasons: Phrase) -> None:
        allows = self._notices.allows
        if context.message.addressed and allows(f"fault {context.member.id}", 3):
            context.outbox.send(context.address, *reasons)

    def _refuse_for_good(self, context: MessageContext, *reasons: Phrase) -> None:
        """Its sender is to send it again, so a second delivery of this one must not run."""
        if context.message.addressed:
            self._store.when_possible(partial(self._store.inbox.first_sight, _key(context)))
        self._refuse_unstored(context, *reasons)

    def _route(self, context: MessageContext) -> None:
        message, member = context.message, context.member
        if message.addressed and not message.edited and self._pairing.pair(context):
            return
        if message.sender.doubt or not self._access.role(member):
            self._turn_away(context)
            return
        key = _key(context)
        if (notice := self._edits.notice(context)) and self._notices.allows(f"edit {member.id}", 5):
            context.outbox.send(context.address, notice)
        if message.edited:
            self._talk.note(context.address, message)
        elif not self._store.inbox.has_seen(key):
            context.message = replace(message, addressed=self._attention.is_addressed(context))
            piece = context.message
            self._pieces.note(context, piece, taken=self._take(context, key))

    def _turn_away(self, context: MessageContext) -> None:
        message, doubt = context.message, context.message.sender.doubt
        if message.edited or not message.addressed:
            self._talk.note(context.address, message)
        elif doubt and self._access.role(context.member):  # unlike a stranger, told each time
            self._refusals.record(context.member, "message", doubt)
            self._refuse_unstored(context, doubt)
        else:
            self._refusals.refuse(context)

    def _take(self, context: MessageContext, key: str) -> bool:
        """False if the message is not for the bot."""
        piece, parsed = context.message, self._parse_command(context)
        earlier = None if parsed else self._pieces.continued(context)
        if earlier and not earlier.taken:
            self._pieces.prepend(earlier, context)
            parsed = self._parse_command(context)

        if earlier and earlier.taken:
            self._store_and_act(context, key, partial(self._pieces.append, earlier, context))
        elif not (piece.addressed or self._attention.needs_no_mention(context, parsed)):
            if advice := self._undecided.advice(context):
                self._store_and_act(context, key, lambda: advice)
            self._talk.note(context.address, piece)
            return False
        elif parsed and parsed.command.names[0] in _HALTS:
            self._halt(context, parsed, key)
        elif parsed:
            self._store_and_act(context, key, partial(self._run_command, context, parsed))
        elif self._reserve.disk_is_full and not self._needs_no_agent(context):
            self._refuse_for_good(context, phrase("This message was not taken."), _DISK_IS_FULL)
        else:
            self._store_and_act(context, key, partial(self._submit_work, context))
        return True

    def _needs_no_agent(self, context: MessageContext) -> bool:
        return bool(SHELL.match(context.message.text) or self._cards.answered_question(context))

    def _halt(self, context: MessageContext, parsed: ParsedCommand, key: str) -> None:
        """`stop` and `pause` must work on a full disk, so they run outside any transaction."""
        store = self._store
        self._reserve.make_room()
        try:
            self._check(context)
            reply = [*self._run_command(context, parsed)]
        except StoreError:
            raise
        except Problem as refusal:
            reply = [refusal.reason]
        store.when_possible(partial(store.inbox.first_sight, key))
        reply += [_DISK_IS_FULL] * self._reserve.disk_is_full + [_NOT_SAVED] * store.is_behind
        if reply:
            context.outbox.send(context.address, *reply)

    def _store_and_act(self, context: MessageContext, key: str, act: Callable[[], Reply]) -> None:
        member = context.member
        self._reserve.make_room()
        with self._store.transaction(synced=True):
            self._store.inbox.first_sight(key)
            try:
                self._check(context)
                reply = [*act(), *left_out(context)]
            except StoreError:
                raise
            except Overloaded as refusal:
                self._refusals.record(member, "message", refusal.reason)
                first = self._notices.allows(f"overloaded {member.id}", 1)
                (context.outbox.send if first else context.outbox.send_if_quota)(
                    context.address, refusal.reason
                )
                return
            except Problem as refusal:
                reply = [refusal.reason]
            room = context.address.room
            if self._reserve.disk_is_full and self._notices.allows(f"full disk {room}", 1):
                reply = [*reply, _DISK_IS_FULL]
            if reply:
                context.outbox.send(context.address, *reply)

    def _parse_command(self, context: MessageContext) -> ParsedCommand | None:
        parsed = recognise(context.message.text[:LONGEST_MESSAGE], self._commands.all)
        if parsed and not parsed.slash and (only_if := parsed.command.only_if):
            return parsed if only_if(context, parsed.argument or "") else None
        return parsed

    def _check(self, context: MessageContext) -> None:
        message, limits = context.message, self._config.now.limits
        if (age := self._clock.now() - message.sent_at) > limits.message_age_seconds:
            raise Problem(
                phrase(
                    "This was sent {minutes} min ago, while I was away, and is too old to act on. "
                    "Send it again if you still want it.",
                    minutes=max(1, round(age / 60)),
                )
            )
        check_size(message)

    def _run_command(self, context: MessageContext, parsed: ParsedCommand) -> Reply:
        command = parsed.command
        if not command.urgent and not self._commands_sent.allows(
            context.member.id, _COMMANDS_PER_MINUTE
        ):
            raise Overloaded(
                phrase(
                    "That is more than {count} commands in a minute.", count=_COMMANDS_PER_MINUTE
                )
            )
        if command.approvers_only and not context.is_approver:
            raise Problem(phrase("Only an approver can do that."))
        if parsed.argument is None:
            raise Problem(
                phrase(
                    "Write it as `{usage}`. If this was for the agent, start with another word.",
                    usage=command.usage,
                )
            )
        return command.run(context, parsed.argument)

    def _submit_work(self, context: MessageContext) -> Reply:
        message, text = context.message, context.message.text
        question = self._cards.answered_question(context)
        if question and not text:
            return [phrase("Card `{code}` is waiting for an answer.", code=question.code)]
        in_a_thread = context.address.place.thread not in (None, message.ref.id)
        has_context = any(q.text for q in message.quotes) or (in_a_thread and not context.task)
        if not (text or message.attachments or (has_context and not message.unsupported)):
            return [] if left_out(context) else self._commands.show_help(context)
        if SHELL.match(text):
            if changes := keyboard_changes(text[1:].strip()):
                return changes
            context.submit(text[1:].strip(), "shell")
        elif question:
            self._approvals.vote(question, context.member, "answer", text)
            if not all(quote.from_bridge for quote in message.quotes):
                return [phrase("The agent gets your words as the answer, but not the quote.")]
        elif advice := self._undecided.advice(context):
            return advice
        else:
            planning = context.chosen("plan")
            context.submit(text, "plan" if planning else "work")
            if planning:
                context.choose("plan", None)
            return self._undecided.despite_voice(context)
        return []


def _key(context: MessageContext) -> str:
    return f"{context.member.chat} {context.message.key}"
