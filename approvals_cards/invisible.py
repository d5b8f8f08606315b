"""Show the characters that would let a card read differently from what runs."""

import re
import unicodedata

_NOT_PLAIN_ASCII = re.compile(r"[^\x20-\x7e\n\t]")
# StoredOutbox, marks and symbols by category, yet drawn as nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U0001d159\U000e0100-\U000e01ef]"
)


def make_visible(text: str) -> str:
    """Spell out control, format and odd space characters, as in `⟨U+202E⟩`."""
    return _NOT_PLAIN_ASCII.sub(_spell, text)


def _spell(match: re.Match[str]) -> str:
    character = match[0]
    if unicodedata.category(character)[0] in "CZ" or _BLANK.match(character):
        return f"⟨U+{ord(character):04X}⟩"
    return character
