"""An edit has no rights, since others may have read the first version. Its author is told so."""

from collections import OrderedDict

from imbridge.chat.context import MessageContext
from imbridge.ports.phrase import Phrase, phrase
from imbridge.store import Store
from imbridge.store.tasks import message_scope

_REMEMBERED = 2000


class Edits:
    """Tells real edits of messages for the bot from other changes, such as a reaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._versions: OrderedDict[str, int] = OrderedDict()

    def notice(self, context: MessageContext) -> Phrase | None:
        """Is shown every message of a sender. None unless it is an edit that they must hear of."""
        message = context.message
        scope = message_scope(context.address, message.ref.id)
        version = hash((message.text, message.addressed, len(message.attachments)))
        known, self._versions[scope] = self._versions.get(scope), version
        if len(self._versions) > _REMEMBERED:
            self._versions.popitem(last=False)
        if not message.edited or version == known:
            return None
        if self._store.tasks.bound(scope):
            return phrase(
                "I do not act on edits, so the agent has your message as you first sent it. "
                "Send the change as a new message, after `stop` if it replaces the first."
            )
        if message.addressed:
            return phrase("I do not act on edits. Send this as a new message.")
        return None
