"""Who is behind a message."""

import telegram
from telegram import User

from imbridge.ports.chat import Person
from imbridge.ports.phrase import phrase


def person(user: User) -> Person:
    return Person(str(user.id), user.full_name)


def author_of(message: telegram.Message) -> Person:
    if message.from_user and not message.sender_chat:
        return person(message.from_user)
    chat = message.sender_chat or message.chat
    doubt = phrase("Telegram does not say who wrote this. Write as yourself, not anonymously.")
    return Person(str(chat.id), chat.title or "", doubt)


def origin_of(origin: telegram.MessageOrigin) -> Person:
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


def first_author(message: telegram.Message) -> Person:
    """Whose content it is, even if its sender only passed it on."""
    if message.via_bot:
        return person(message.via_bot)
    return origin_of(message.forward_origin) if message.forward_origin else author_of(message)
