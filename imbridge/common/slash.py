"""Tell a mistyped `/command` from a sentence that starts with a path."""

import re

from imbridge.ports.phrase import Problem, phrase

_WORD = re.compile(r"[/／]([a-z][a-z0-9_:-]{0,63})(?=\s|\Z)", re.IGNORECASE)
_FOLDERS = {
    *("bin", "boot", "data", "dev", "etc", "home", "lib", "mnt", "opt", "proc", "root", "run"),
    *("sbin", "srv", "sys", "tmp", "usr", "var"),
}


def refuse_slash_word(text: str) -> None:
    """For a text that is no command and no skill. A model would only pretend to obey it."""
    if (word := _WORD.match(text)) and word[1] not in _FOLDERS:
        raise Problem(
            phrase(
                "There is no command `/{word}`, so nothing was run. `help` lists the commands. "
                "If this was for the agent, start with another word.",
                word=word[1],
            )
        )
