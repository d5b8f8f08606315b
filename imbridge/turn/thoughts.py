"""Leave out the reasoning that some model servers put in the text, as `<think>…</think>`."""

import re

_LEADING = re.compile(r"\A(?:\s*<(think|thinking)>.*?(?:</\1>|\Z))+", re.DOTALL)
# Some chat templates put the opening tag in the prompt, so that the model writes only this.
_LONE_END = re.compile(r"^</think>$", re.MULTILINE)
_START = re.compile(r"\n<think(?:ing)?>")
_END = re.compile(r"</think(?:ing)?>")
_LONGEST_START, _LONGEST_END = "\n<thinking>", "</thinking>"


def without_thoughts(message: str) -> str:
    """Only those that lead the message. Further on, the tags are what it is about."""
    if found := _LEADING.match(message):
        return message[found.end() :].strip()
    found = _LONE_END.search(message)
    if found and not re.search(r"```|~~~|<think>", message[: found.start()]):
        return message[found.end() :].strip()
    return message


class ThoughtFilter:
    """For text that arrives in pieces. A thought starts at the start of a line."""

    def __init__(self) -> None:
        self._thinking = False
        self._held = ""  # what may turn out to be part of a tag
        self._before = "\n"  # the last character that was passed on

    def feed(self, piece: str) -> str:
        """Returns what can be shown now."""
        text, at = self._before + self._held + piece, 1
        shown: list[str] = []
        while True:
            if self._thinking:
                if not (end := _END.search(text, at)):
                    self._held = text[at:][-len(_LONGEST_END) :]
                    return "".join(shown)
                self._thinking, at = False, end.end()
            elif start := _START.search(text, at - 1):
                shown.append(text[at : start.start() + 1])
                self._thinking, at = True, start.end()
            else:
                break
        line = text.rfind("\n", at - 1)
        may_start = line >= 0 and _LONGEST_START.startswith(text[line:])
        cut = line + 1 if may_start else len(text)
        self._before, self._held = text[cut - 1], text[cut:]
        return "".join((*shown, text[at:cut]))
