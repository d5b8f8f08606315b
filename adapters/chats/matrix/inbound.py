"""Read a room's events: who wrote which words, whether they are for the bot, what was clicked."""

from adapters.chats.matrix import mentions
from adapters.chats.matrix.api import Api
from adapters.chats.matrix.rooms import Room
from adapters.chats.matrix.wire import Content, Event
from approvals_cards.matrix import token_for
from imbridge.ports.chat import Attachment, Click, Message, MessageRef, Place, Quote

_TEXTS = ("m.text", "m.emote")
_FILES = ("m.file", "m.image", "m.audio", "m.video")
_UNSUPPORTED = {
    "m.sticker": "sticker",
    "m.location": "location",
    "m.poll.start": "poll",
    "org.matrix.msc3381.poll.start": "poll",
}
MESSAGE_TYPES = ("m.room.message", "m.sticker", "m.poll.start", "org.matrix.msc3381.poll.start")


class Reader:
    """Turns a room's events into the port's values."""

    def __init__(self, api: Api, room: Room) -> None:
        self._api = api
        self._room = room
        self._bot = api.user_id

    async def read(self, event: Event) -> Message | Click | None:
        """None for the bot's own events, for edits, and for notices, which is how bots speak."""
        if event.sender == self._bot or event.state_key is not None:
            return None
        if event.type == "m.reaction":
            return await self._click(event)
        if event.type in MESSAGE_TYPES and event.relation.rel_type != "m.replace":
            return await self._message(event)
        return None

    async def history(self, thread: str, limit: int, before: str | None) -> list[Quote]:
        events: list[Event] = []
        reached = before is None
        async for event in self._api.related(self._room.id, thread, "m.thread"):
            if len(events) == limit:
                break
            if reached:
                events.append(event)
            reached = reached or event.event_id == before
        if reached and len(events) < limit and (root := await self._earlier(thread)):
            events.append(root)
        return [quote for event in reversed(events) if (quote := self._quote(event)).text]

    async def _click(self, reaction: Event) -> Click | None:
        if reaction.relation.rel_type != "m.annotation":
            return None
        card = await self._earlier(reaction.relation.event_id)
        if not card or card.sender != self._bot:  # anyone can write an event that looks like one
            return None
        buttons = card.content.buttons
        if card.last_edit and card.last_edit.origin_server_ts <= reaction.origin_server_ts:
            buttons = card.shown.buttons or buttons  # the core answers clicks on a decided card
        token = token_for(buttons, reaction.relation.key)
        sender = self._room.person(reaction.sender)
        return Click(reaction.event_id, sender, token, card.event_id) if token else None

    async def _message(self, event: Event) -> Message | None:
        content, relation = event.content, event.relation
        unsupported = _UNSUPPORTED.get(event.type) or _UNSUPPORTED.get(content.msgtype or "")
        if not unsupported and content.msgtype not in (*_TEXTS, *_FILES):
            return None
        text, named = "", False
        if _has_words(content) and not unsupported:
            name = self._room.person(self._bot).name
            text, named = mentions.without_mention(content, self._bot, name)

        thread = relation.event_id if relation.rel_type == "m.thread" else None
        replied = None if thread and relation.is_falling_back else relation.in_reply_to
        earlier = await self._earlier(replied or thread)
        to_bot = earlier is not None and earlier.sender == self._bot
        quoted = earlier if replied else None
        # Some clients copy into a reply the mentions of the message that it answers.
        inherited = quoted is not None and mentions.lists(quoted.content, self._bot)
        listed = mentions.lists(content, self._bot) and not inherited

        attachments = _attachments(content)
        if quoted and not to_bot:
            attachments += _attachments(quoted.content)
        return Message(
            key=event.event_id,
            ref=MessageRef(Place(self._room.id, thread, direct=self._room.direct), event.event_id),
            sender=self._room.person(event.sender),
            text=text,
            sent_at=event.origin_server_ts / 1000,
            addressed=self._room.direct or named or listed or to_bot,
            replies_to=replied or thread,
            quotes=(quote,) if quoted and (quote := self._quote(quoted)).text else (),
            attachments=attachments,
            unsupported=unsupported,
        )

    async def _earlier(self, event_id: str | None) -> Event | None:
        return await self._api.event(self._room.id, event_id) if event_id else None

    def _quote(self, event: Event) -> Quote:
        content = event.shown
        words = [mentions.typed(content)] if _has_words(content) else []
        files = [f"[{attachment.name}]" for attachment in _attachments(content)]
        text = " ".join([*words, *files]).strip()
        author = self._room.person(event.sender)
        return Quote(author, text, from_bridge=event.sender == self._bot, id=event.event_id)


def _has_words(content: Content) -> bool:
    """A file's body is its name, unless the name is given beside it."""
    return content.msgtype not in _FILES or content.filename not in (None, content.body)


def _attachments(content: Content) -> tuple[Attachment, ...]:
    if content.msgtype not in _FILES:
        return ()
    name = content.filename or mentions.typed(content) or "file"
    return (Attachment(name, content.url or "", content.media_type or "", content.size),)
