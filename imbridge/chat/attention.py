"""Which of a group's messages are for the bot, though they do not mention it."""

from imbridge.approvals.approvals import Approvals
from imbridge.chat.cards import DECISIONS, CardFinder, code_in
from imbridge.chat.command import SHELL, ParsedCommand
from imbridge.chat.context import MessageContext
from imbridge.config.live import LiveConfig
from imbridge.store import Store
from imbridge.store.tasks import message_scope
from imbridge.tasks.queue import TaskQueue


class Attention:
    """Takes what cannot be people talking among themselves, and follows threads if told to."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        queue: TaskQueue,
        approvals: Approvals,
        cards: CardFinder,
    ) -> None:
        self._config = config
        self._store = store
        self._queue = queue
        self._approvals = approvals
        self._cards = cards

    def is_addressed(self, context: MessageContext) -> bool:
        """Whether it counts as a mention."""
        message, place = context.message, context.address.place
        settings = self._config.now.chats.get(context.member.chat)
        if not (settings and settings.follow_threads) or place.direct:
            return message.addressed
        if message.for_others:
            return message.addressed and not place.thread
        return message.addressed or self._is_in_their_thread(context)

    def needs_no_mention(self, context: MessageContext, parsed: ParsedCommand | None) -> bool:
        if parsed is None:
            return self._answers_in_its_thread(context)
        if parsed.command.names[0] in DECISIONS and (code := code_in(parsed.argument or "")):
            card = self._approvals.address_of(code)  # another of our bots may be in the room
            return card is None or card.chat == context.member.chat
        if parsed.command.names[0] == "stop" and not parsed.slash:
            task = context.task if context.address.place.thread else None
            return task is not None and task.id in self._queue.running
        return parsed.slash

    def _is_in_their_thread(self, context: MessageContext) -> bool:
        """Where there are no threads, a reply to a task's message stands for one."""
        address, member = context.address, context.member
        if not (first := address.place.thread or context.message.replies_to):
            return False
        # After `new`, only the thread's first message still has a task.
        task = self._store.tasks.bound(message_scope(address, first))
        tasks = (context.task, task) if address.place.thread else (task,)
        return any(
            each and (each.creator == member.id or self._store.inbox.has_asked(each.id, member))
            for each in tasks
        )

    def _answers_in_its_thread(self, context: MessageContext) -> bool:
        """The card asks for a reply, so the person who was asked needs no mention."""
        text = context.message.text
        if not (text and context.address.place.thread) or "@" in text or SHELL.match(text):
            return False
        question = self._cards.answered_question(context)
        return question is not None and question.approval.request.member.id == context.member.id
