"""Read Telegram's messages: who wrote which words, and whether they are for the bot."""

import re
from collections.abc import Iterator, Sequence

import telegram
from telegram import MessageEntity, User

from imbridge.ports.chat import Attachment, Message, MessageRef, Person, Place, Quote
from imbridge.ports.phrase import phrase

_UNSUPPORTED = ("sticker", "location", "contact", "poll", "dice", "game", "story", "checklist")
# Taken in a group without the bot's name. Any other /word may be another bot's, or a folder.
_BARE_COMMAND = re.compile(
    r"/(help|status|stop|new|tasks|resume|usage|whoami|compact|plan|steer|pause|approve|deny)"
    r"(\s|\Z)",
    re.IGNORECASE,
)
_MENTION = "\0"  # holds the place of the bot's name; Telegram's text never has this character
_LEADING_MENTION = re.compile(rf"\A\s*{_MENTION}[,:，：]?")


def read(album: Sequence[telegram.Message], bot: User) -> Message | None:
    """One message, or the several of an album as one. None if it is not a person's, or is empty."""
    message = next((item for item in album if item.caption), album[0])
    sender = _sender(message)
    if sender is None or _is_for_another_bot(message, bot):
        return None
    relayed = _relayed(message, bot)
    text, mentioned = ("", False) if relayed else _own_words(message, bot)
    attachments = [attachment for item in album for attachment in _attachments(item)]
    unsupported = next((kind for kind in _UNSUPPORTED if getattr(message, kind)), None)
    if not (text or mentioned or relayed or attachments or unsupported):
        return None

    earlier = message.reply_to_message
    if earlier and earlier.forum_topic_created:  # every message in a topic "replies" to its start
        earlier = None
    to_bot = bool(earlier and earlier.from_user and earlier.from_user.id == bot.id)
    if earlier and not to_bot:
        attachments += _attachments(earlier)
    place = Place(
        room=str(message.chat.id),
        topic=str(message.message_thread_id) if message.is_topic_message else None,
        direct=message.chat.type == telegram.Chat.PRIVATE,
    )
    return Message(
        key=f"{bot.id}:{place.room}:{message.message_id}",  # each bot numbers its own direct chats
        ref=MessageRef(place, str(message.message_id)),
        sender=sender,
        text=text,
        sent_at=message.date.timestamp(),
        addressed=place.direct or mentioned or to_bot,
        replies_to=str(earlier.message_id) if earlier else None,
        quotes=tuple(q for q in (_replied(message, earlier, bot), relayed) if q and q.text),
        attachments=tuple(attachments),
        unsupported=unsupported,
    )


def person(user: User) -> Person:
    return Person(str(user.id), user.full_name)


def _sender(message: telegram.Message) -> Person | None:
    user = message.from_user
    if message.is_automatic_forward or not user or (user.is_bot and not message.sender_chat):
        return None
    return _author(message)


def _author(message: telegram.Message) -> Person:
    if message.from_user and not message.sender_chat:
        return person(message.from_user)
    chat = message.sender_chat or message.chat
    doubt = phrase("Telegram does not say who wrote this. Write as yourself, not anonymously.")
    return Person(str(chat.id), chat.title or "", doubt)


def _origin(origin: telegram.MessageOrigin) -> Person:
    match origin:
        case telegram.MessageOriginUser(sender_user=user):
            return person(user)
        case telegram.MessageOriginHiddenUser(sender_user_name=name):
            return Person("", name)
        case (
            telegram.MessageOriginChat(sender_chat=chat) | telegram.MessageOriginChannel(chat=chat)
        ):
            return Person(str(chat.id), chat.title or "")
        case _:
            return Person("")


def _relayed(message: telegram.Message, bot: User) -> Quote | None:
    """The whole message, if its sender only passed it on."""
    if message.via_bot:
        return _quote(person(message.via_bot), message, bot)
    return _quote(_origin(message.forward_origin), message, bot) if message.forward_origin else None


def _replied(
    message: telegram.Message, earlier: telegram.Message | None, bot: User
) -> Quote | None:
    if earlier:
        whole = _relayed(earlier, bot) or _quote(_author(earlier), earlier, bot)
        return (
            Quote(whole.author, message.quote.text, whole.from_bridge) if message.quote else whole
        )
    if message.external_reply and message.quote:
        return Quote(_origin(message.external_reply.origin), message.quote.text)
    return None


def _quote(author: Person, message: telegram.Message, bot: User) -> Quote:
    words = "".join(_with_link(piece, entity) for piece, entity in _pieces(message))
    files = [f"[{attachment.name}]" for attachment in _attachments(message)]
    return Quote(author, " ".join([words, *files]).strip(), from_bridge=author.id == str(bot.id))


def _own_words(message: telegram.Message, bot: User) -> tuple[str, bool]:
    """The text less the bot's name, and whether it calls on the bot."""
    name = f"@{bot.username}".lower()
    words, commanded = "", False
    for piece, entity in _pieces(message):
        if entity and (piece.lower() == name or (entity.user and entity.user.id == bot.id)):
            words += _MENTION
        elif entity and entity.type == MessageEntity.BOT_COMMAND and piece.lower().endswith(name):
            words += piece[: -len(name)]
            commanded = True
        else:
            words += _with_link(piece, entity)
    text = re.sub(f"{_MENTION} ?", "", _LEADING_MENTION.sub("", words)).strip()
    # Telegram's Start button sends this, with whatever a t.me/BOT?start=... link carried.
    if text.partition(" ")[0] == "/start":
        text = text.removeprefix("/start").strip() or "/help"
    return text, commanded or _MENTION in words or bool(_BARE_COMMAND.match(words))


def _is_for_another_bot(message: telegram.Message, bot: User) -> bool:
    for piece, entity in _pieces(message):
        if entity and entity.type == MessageEntity.BOT_COMMAND and entity.offset == 0:
            return piece.lower().partition("@")[2] not in ("", (bot.username or "").lower())
    return False


def _pieces(message: telegram.Message) -> Iterator[tuple[str, MessageEntity | None]]:
    """Cut the text at its mentions, commands and links, whose offsets count UTF-16 units."""
    encoded = (message.text or message.caption or "").encode("utf-16-le", "replace")
    kinds = ("mention", "text_mention", "bot_command", "text_link")
    position = 0
    for entity in sorted(message.entities or message.caption_entities, key=lambda e: e.offset):
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if entity.type in kinds and start >= position:
            yield encoded[position:start].decode("utf-16-le", "replace"), None
            yield encoded[start:end].decode("utf-16-le", "replace"), entity
            position = end
    yield encoded[position:].decode("utf-16-le", "replace"), None


def _with_link(piece: str, entity: MessageEntity | None) -> str:
    return f"{piece} ({entity.url})" if entity and entity.url else piece


def _attachments(message: telegram.Message) -> Iterator[Attachment]:
    if message.photo:
        photo = max(message.photo, key=lambda size: size.width)
        name = f"photo-{message.message_id}.jpg"
        yield Attachment(name, photo.file_id, "image/jpeg", photo.file_size)
    for file, fallback in (
        (message.document, "file"),
        (message.audio, "audio.mp3"),
        (message.voice, "voice.ogg"),
        (message.video, "video.mp4"),
        (message.video_note, "video.mp4"),
    ):
        if file:
            name = getattr(file, "file_name", None) or fallback
            media_type = getattr(file, "mime_type", None) or ""
            yield Attachment(name, file.file_id, media_type, file.file_size)
