"""What people get of all that an agent writes in reply to one prompt."""

from imbridge.ports.agent import Finished
from imbridge.turn.thoughts import ThoughtFilter, without_thoughts

NOTHING_TO_REPORT = "NOTHING_TO_REPORT"

_SILENT_COMMAND = "`exit 0`"  # the shell's answer to a command that printed nothing
_LONGEST_REMARK = 200  # characters
_MOST_REMARKS = 5
_MOST_STREAMED = 200_000  # characters that are kept in case the agent never finishes


class Answer:
    """Every message, in order. If one-line remarks would bury the rest, they go in a file."""

    def __init__(self) -> None:
        self._filter = ThoughtFilter()
        self._streamed: list[str] = []
        self._room = _MOST_STREAMED
        self._messages: list[str] | None = None

    def add(self, piece: str) -> str:
        """Returns the part that people may see while the turn goes on."""
        shown = self._filter.feed(piece)
        if self._room > 0:
            self._streamed.append(shown)
            self._room -= len(shown)
        return shown

    def finish(self, finished: Finished) -> None:
        texts = map(without_thoughts, (*finished.earlier, finished.answer))
        # An agent that is prompted again, or retries, may say the same twice. The last one stays.
        self._messages = [*dict.fromkeys(reversed([*filter(str.strip, texts)]))][::-1]

    @property
    def is_finished(self) -> bool:
        return self._messages is not None

    @property
    def whole(self) -> str:
        if self._messages is None:
            return "".join(self._streamed).strip() + " …" * (self._room <= 0)
        return "\n\n".join(self._messages)

    @property
    def abridged(self) -> str | None:
        """None if the whole is fit to post. The last two stay: "see above" may mean either."""
        messages = self._messages or []
        kept = [text for text in messages[:-2] if not _is_remark(text)] + messages[-2:]
        return "\n\n".join(kept) if len(messages) - len(kept) > _MOST_REMARKS else None

    @property
    def reports_nothing(self) -> bool:
        """Models dress the word up, and a command's output comes in a code block."""
        last = self._messages[-1] if self._messages else ""
        line = last.rstrip("`\n ").rpartition("\n")[2]
        return last == _SILENT_COMMAND or line.strip("`*_.。 ") == NOTHING_TO_REPORT


def _is_remark(text: str) -> bool:
    return len(text) <= _LONGEST_REMARK and "\n" not in text.strip()
