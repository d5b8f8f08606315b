"""Read a room's events: who wrote which words, whether they are for the bot, what was clicked."""

from dataclasses import replace

from adapters.chats.matrix import mentions, notices
from adapters.chats.matrix.api import Api
from adapters.chats.matrix.protection import Protection
from adapters.chats.matrix.rooms import Room
from adapters.chats.matrix.wire import Content, Event
from adapters.chats.shared.content import with_files
from adapters.chats.shared.doubts import THROUGH_AN_APP
from approvals_cards.matrix import token_for
from imbridge.ports.chat import Attachment, Click, Message, MessageRef, Person, Place, Quote

_TEXTS = ("m.text", "m.emote", "m.notice")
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

    def __init__(self, api: Api, protection: Protection, room: Room) -> None:
        self._api = api
        self._protection = protection
        self._room = room
        self._bot = api.user_id

    async def read(self, event: Event) -> Message | Click | None:
        """None for the bot's own events, and for those that people do not see as messages.

        The event has been through `Protection.open`.
        """
        if event.sender == self._bot or event.state_key is not None:
            return None
        if event.type == "m.reaction":
            return await self._click(event)
        if event.type not in MESSAGE_TYPES or event.doubt:
            return None
        if event.relation.rel_type == "m.replace":
            return await self._edit(event)
        return await self._message(event)

    async def history(
        self, thread: str, limit: int, after: str | None, before: str | None
    ) -> list[Quote]:
        quotes: list[Quote] = []  # newest first
        reached, with_root = before is None, after != thread
        async for event in self._api.related(self._room.id, thread, "m.thread"):
            if event.event_id == after:
                with_root = False
                break
            if len(quotes) == limit:
                quotes[-1] = replace(quotes[-1], after_gap=True)
                with_root = after is None
                break
            if reached:
                quotes.append(self._quote(await self._protection.open(self._room, event)))
            reached = reached or event.event_id == before
        if reached and with_root and (root := await self._protection.fetch(self._room, thread)):
            quotes.append(self._quote(root))
        return [q for q in reversed(quotes) if q.text or q.unsupported or q.after_gap]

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
        # Even if it is encrypted, it names its card by an id that the server chose.
        if self._protection.covers(self._room):
            sender = replace(sender, doubt=notices.REACTION)
        return Click(reaction.event_id, sender, token, card.event_id) if token else None

    async def _edit(self, edit: Event) -> Message | None:
        first, content = await self._earlier(edit.relation.event_id), edit.content.new_content
        if not (first and content) or first.sender != edit.sender:
            return None
        # The new content does not say which thread it is in.
        content = content.model_copy(update={"relation": first.content.relation})
        message = await self._message(first.model_copy(update={"content": content}))
        return message and replace(message, key=edit.event_id, edited=True)

    async def _message(self, event: Event) -> Message | None:
        content, relation, unsupported = event.content, event.relation, _unsupported(event)
        if not (unsupported or content.msgtype):  # it has been deleted
            return None
        text, named = "", False
        if _has_words(content) and not unsupported:
            name = self._room.person(self._bot).name
            text, named = mentions.without_mention(content, self._bot, name)
            text = mentions.with_links(text, content)
        elif unsupported:
            _, named = mentions.without_mention(content, self._bot, "")

        thread = relation.event_id if relation.rel_type == "m.thread" else None
        replied = None if thread and relation.is_falling_back else relation.in_reply_to
        earlier = await self._earlier(replied or thread)
        to_bot = earlier is not None and earlier.sender == self._bot
        quoted = earlier if replied else None
        # Some clients copy into a reply the mentions of the message that it answers.
        inherited = quoted is not None and mentions.lists(quoted.content, self._bot)
        listed = mentions.lists(content, self._bot) and not inherited

        to_another = quoted is not None and quoted.sender not in (self._bot, event.sender)
        about_others = to_another or mentions.of_others(content, self._bot, event.sender)

        sender = self._room.person(event.sender)
        attachments = _attachments(content, sender)
        quotes = [self._quote(quoted)] if quoted else []
        if quoted and not to_bot:
            attachments += quotes[0].attachments
        if replied and not quoted:
            quotes = [Quote(Person(""), "", unsupported="unavailable message")]
        return Message(
            key=event.event_id,
            ref=MessageRef(Place(self._room.id, thread, direct=self._room.direct), event.event_id),
            # A notice is how programs speak, also through a person's account.
            sender=replace(sender, doubt=THROUGH_AN_APP)
            if content.msgtype == "m.notice"
            else sender,
            text=text,
            sent_at=event.origin_server_ts / 1000,
            addressed=self._room.direct or named or listed or to_bot,
            replies_to=replied or thread,
            quotes=tuple(replace(q, attachments=()) for q in quotes if q.text or q.unsupported),
            attachments=attachments,
            unsupported=unsupported,
            for_others=about_others and not (named or listed),
            needs_code=self._protection.covers(self._room),
        )

    async def _earlier(self, event_id: str | None) -> Event | None:
        event = await self._protection.fetch(self._room, event_id) if event_id else None
        return None if event is None or event.doubt else event

    def _quote(self, event: Event) -> Quote:
        if event.doubt:
            named = None if event.sender == self._bot else "unverified message"
            return Quote(Person(""), "", id=event.event_id, unsupported=named)
        content, author = event.shown, self._room.person(event.sender)
        files = _attachments(content, author)
        words = mentions.with_links(mentions.typed(content), content)
        return Quote(
            author,
            with_files(words if _has_words(content) else "", files),
            from_bridge=event.sender == self._bot,
            id=event.event_id,
            attachments=files,
            unsupported=_unsupported(event),
        )


def _unsupported(event: Event) -> str | None:
    kind = event.content.msgtype if event.type == "m.room.message" else event.type
    return None if kind is None or kind in (*_TEXTS, *_FILES) else _UNSUPPORTED.get(kind, kind[:60])


def _has_words(content: Content) -> bool:
    """A file's body is its name, unless the name is given beside it."""
    return content.msgtype not in _FILES or content.filename not in (None, content.body)


def _attachments(content: Content, author: Person) -> tuple[Attachment, ...]:
    if content.msgtype not in _FILES:
        return ()
    name = content.filename or mentions.typed(content) or "file"
    speaker = author if content.msgtype == "m.audio" and content.voice is not None else None
    return (Attachment(name, content.url or "", content.media_type or "", content.size, speaker),)
