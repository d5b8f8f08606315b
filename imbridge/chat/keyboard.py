"""Notice what a phone's keyboard has "corrected" in a shell command."""

import re

from imbridge.chat.command import Reply
from imbridge.ports.phrase import phrase
from imbridge.ports.text import Code

_PLAIN = (
    {"—": "--", "–": "--", "…": "...", "\xa0": " "}
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("‘’‚", "'")
)
# What is inside plain quotes, escaped or in a here-document was meant as it stands.
_TOKEN = re.compile(
    r"""'[^']*'|"(?>(?:\\.|[^"\\])*)"|\\.|<<.*"""
    r"|(?P<changed>(?<!\S)[—–](?=[a-z])|[…\xa0“”„]|[‘‚][^‘‚’]*+[‘’])",
    re.DOTALL,
)
_LONGEST = 2000  # nobody types more on a phone


def keyboard_changes(command: str) -> Reply:
    """What to answer in place of running the command. Empty if it is as it was typed."""
    if len(command) > _LONGEST:
        return []
    changed: dict[str, str] = {}

    def undo(token: re.Match[str]) -> str:
        if not token["changed"]:
            return token[0]
        changed.update({each: _PLAIN[each] for each in token[0] if each in _PLAIN})
        return token[0].translate(str.maketrans(_PLAIN))

    plain = _TOKEN.sub(undo, command)
    if not changed:
        return []
    names = ("U+00A0" if each == "\xa0" else each for each in changed)
    advice = phrase(
        "Nothing was run: your keyboard seems to have put in `{characters}`, which a shell takes "
        "as ordinary letters. To keep them, put plain quotes around them. Or send the plain form:",
        characters=" ".join(names),
    )
    return [advice, Code(f"!{plain}")]
