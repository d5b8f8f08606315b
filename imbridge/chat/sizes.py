"""How much one message may hold."""

from imbridge.common.values import Request
from imbridge.ports.chat import Message
from imbridge.ports.phrase import Problem, phrase

LONGEST_MESSAGE = 100_000  # characters
MOST_ATTACHMENTS = 20

_MOST_QUOTES = 100  # as many as Telegram forwards at once


def check_size(message: Message | Request) -> None:
    if len(message.text) > LONGEST_MESSAGE:
        raise Problem(
            phrase(
                "A message can have {count} characters. Send more as a file.",
                count=f"{LONGEST_MESSAGE:,}",
            )
        )
    if len(message.attachments) > MOST_ATTACHMENTS:
        raise Problem(phrase("A message can have {count} files.", count=MOST_ATTACHMENTS))
    if len(message.quotes) > _MOST_QUOTES:
        raise Problem(phrase("A message can forward {count} others.", count=_MOST_QUOTES))
