"""Why the bot ignored something in a room that needs encryption.

The person's device may get no keys, so these fixed sentences are posted in the clear.
"""

import tomllib
from functools import cache
from importlib.resources import files

from imbridge.ports.phrase import phrase

NOT_ENCRYPTED = phrase("I ignored this, because it was not encrypted.")
NEEDS_ENCRYPTED_ROOM = phrase("I ignored this, because I work only in encrypted rooms.")
UNKNOWN_DEVICE = phrase(
    "I ignored this, because it came from a device that its sender has not verified. Verify the "
    "device in your client, or ask my owner to accept it. Then send the message again."
)
CHANGED_IDENTITY = phrase(
    "I ignored this, because its sender's identity has changed since I first saw it. "
    "Ask my owner to accept the new one. Then send the message again."
)
UNDECRYPTABLE = phrase(
    "I could not decrypt this. If it was for me, send it again. If that fails too, make your "
    "client start a new session: in Element, type /discardsession."
)
REPLAYED = phrase("I ignored this, because it is a copy of an earlier encrypted message.")

# This one follows a card, so its reader has keys.
REACTION = phrase(
    "A reaction does not count in an encrypted room. Type the word and the code on the card."
)

_IN_THE_CLEAR = (
    NOT_ENCRYPTED,
    NEEDS_ENCRYPTED_ROOM,
    UNKNOWN_DEVICE,
    CHANGED_IDENTITY,
    UNDECRYPTABLE,
    REPLAYED,
)


@cache
def in_the_clear() -> frozenset[str]:
    """In every language."""
    chinese = tomllib.loads((files(__package__) / "phrases.zh.toml").read_text("utf-8"))
    english = [notice.template for notice in _IN_THE_CLEAR]
    return frozenset([*english, *(chinese[text] for text in english)])
