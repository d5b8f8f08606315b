"""Read Telegram's messages: who wrote which words, and whether they are for the bot."""

import re
from collections.abc import Sequence
from dataclasses import replace

import telegram
from telegram import MessageEntity, User

from adapters.chats.shared.content import Extras, with_files
from adapters.chats.shared.doubts import THROUGH_AN_APP
from adapters.chats.telegram.people import author_of, origin_of, person
from adapters.chats.telegram.words import MENTION, Words, pieces
from imbridge.ports.chat import Message, MessageRef, Person, Place, Quote

# Taken in a group without the bot's name. Any other /word may be another bot's, or a folder.
_BARE_COMMAND = re.compile(
    r"/(help|status|stop|new|clear|tasks|resume|usage|whoami|compact|plan|steer|pause|approve|deny)"
    r"(\s|\Z)",
    re.IGNORECASE,
)
_LEADING_MENTION = re.compile(rf"\A\s*{MENTION}[,:，：]?")


def read(album: Sequence[telegram.Message], bot: User, *, edited: bool = False) -> Message | None:
    """One message, or the several of an album as one. None if it is not a person's, or is empty."""
    message = next((item for item in album if item.caption), album[0])
    sender = _sender(message)
    if sender is None or _is_for_another_bot(message, bot):
        return None
    parts = [Words(item, bot) for item in album]
    extras = Extras([f for p in parts for f in p.files], [kind for p in parts for kind in p.unread])
    relayed = [quote for item in album if (quote := _relayed(item, bot)) and quote.text]
    text, mentioned = _own_words(album, parts, bot)
    direct = message.chat.type == telegram.Chat.PRIVATE
    if message.via_bot and mentioned and not (direct or message.forward_origin):
        text, sender = "", replace(sender, doubt=sender.doubt or THROUGH_AN_APP)
    elif message.via_bot or message.forward_origin:
        text, mentioned = "", False
    if not (text or mentioned or relayed or extras.files or extras.unread):
        return None

    earlier = message.reply_to_message
    if earlier and earlier.forum_topic_created:  # every message in a topic "replies" to its start
        earlier = None
    answered = earlier.from_user if earlier else None
    to_bot = answered is not None and answered.id == bot.id
    to_another = earlier is not None and not to_bot and answered != message.from_user
    if earlier and not to_bot:
        extras.files += Words(earlier).files
    replied = _replied(message, earlier, bot)
    place = Place(
        room=str(message.chat.id),
        topic=str(message.message_thread_id) if message.is_topic_message else None,
        direct=direct,
    )
    version = f":{message.edit_date.timestamp():.0f}" if edited and message.edit_date else ""
    return Message(
        # Each bot numbers its own direct chats.
        key=f"{bot.id}:{place.room}:{message.message_id}" + ":edit" * edited + version,
        ref=MessageRef(place, str(message.message_id)),
        sender=sender,
        text=text,
        sent_at=message.date.timestamp(),
        addressed=direct or mentioned or to_bot,
        replies_to=str(earlier.message_id) if earlier else None,
        quotes=(replied, *relayed) if replied else tuple(relayed),
        attachments=extras.attachments,
        unsupported=extras.unsupported,
        edited=edited,
        for_others=not mentioned and (to_another or any(part.mentions_others for part in parts)),
    )


def _sender(message: telegram.Message) -> Person | None:
    user = message.from_user
    if message.is_automatic_forward or not user or (user.is_bot and not message.sender_chat):
        return None
    return author_of(message)


def _relayed(message: telegram.Message, bot: User) -> Quote | None:
    """The whole message, if its sender only passed it on."""
    if message.via_bot:
        return _quote(person(message.via_bot), message, bot)
    return (
        _quote(origin_of(message.forward_origin), message, bot) if message.forward_origin else None
    )


def _replied(
    message: telegram.Message, earlier: telegram.Message | None, bot: User
) -> Quote | None:
    if earlier:
        whole = _relayed(earlier, bot) or _quote(author_of(earlier), earlier, bot)
        if message.quote:
            return Quote(whole.author, message.quote.text, whole.from_bridge)
        whole = replace(whole, unsupported=Words(earlier).unsupported)
        return whole if whole.text or whole.unsupported else None
    if message.external_reply:  # of which Telegram gives only the words that the sender selected
        author = origin_of(message.external_reply.origin)
        if message.quote:
            return Quote(author, message.quote.text)
        return Quote(author, "", unsupported="message in another chat")
    return None


def _quote(author: Person, message: telegram.Message, bot: User) -> Quote:
    words = Words(message)
    text = with_files(words.text, words.attachments)
    return Quote(author, text, from_bridge=author.id == str(bot.id))


def _own_words(
    album: Sequence[telegram.Message], parts: Sequence[Words], bot: User
) -> tuple[str, bool]:
    """The text less the bot's name, and whether it calls on the bot."""
    words = "\n".join(part.text for part in parts if part.text)
    text = _without_mention(words)
    if text.lstrip("`\n").startswith(("!", "！", "/")):  # to a shell, backticks run a command
        plain = (Words(item, bot, mark_code=False).text for item in album)
        text = _without_mention("\n".join(filter(None, plain)))
    # Telegram's Start button sends this, with whatever a t.me/BOT?start=... link carried.
    if text.partition(" ")[0] == "/start":
        text = text.removeprefix("/start").strip() or "/help"
    commanded = any(part.commands_the_bot for part in parts)
    return text, commanded or MENTION in words or bool(_BARE_COMMAND.match(words))


def _without_mention(words: str) -> str:
    return re.sub(f"{MENTION} ?", "", _LEADING_MENTION.sub("", words)).strip()


def _is_for_another_bot(message: telegram.Message, bot: User) -> bool:
    for piece, entity in pieces(message):
        if entity and entity.type == MessageEntity.BOT_COMMAND and entity.offset == 0:
            return piece.lower().partition("@")[2] not in ("", (bot.username or "").lower())
    return False
