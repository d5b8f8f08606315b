"""What a chat command declares, and how a message is recognised as one."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from imbridge.chat.context import MessageContext
from imbridge.common.codes import CARD_CODE, TASK_ID
from imbridge.delivery.compose import Piece
from imbridge.ports.phrase import Phrase, Problem, phrase

Reply = Sequence[Piece]

NOTHING = ""
ONE_WORD = r"\S*"
# "!!" and "！好" are exclamations.
SHELL = re.compile(r"!(?!!)|！(?=\s*[!-~])")

# A Chinese word needs no space after it. Full-width letters are folded afterwards.
_LINE = re.compile(
    r"(?P<slash>[/／])?(?P<word>(?i:[a-zａ-ｚ])+(?![\w/'’-]|\.\w)|[\u4e00-\u9fff]+)"
    r"(?P<gap>[\s:：,，]*)(?P<rest>.*)",
    re.DOTALL,
)
_FULL_STOPS = ".!?…。！？．～~ "
# Commands and ids are shown as code, and keep their backticks when they are copied.
_COPIED_LINE = re.compile(r"\A`([^`]+)`\Z")
_COPIED_ID = re.compile(rf"\A`({TASK_ID}|{CARD_CODE})`", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ChatCommand:
    """A command that people can type in a chat."""

    names: tuple[str, ...]
    usage: str
    help: Phrase | None  # None leaves it out of `help`
    run: Callable[[MessageContext, str], Reply]  # never waits; refuses by raising `Problem`
    takes: str = NOTHING  # a pattern; with anything else after it, the word begins a sentence
    text_after_colon: bool = False  # also takes any text, as `word: text` or `/word text`
    only_if: Callable[[MessageContext, str], bool] | None = (
        None  # else it is a sentence, if no slash
    )
    approvers_only: bool = False
    urgent: bool = False  # never throttled


@dataclass(frozen=True, slots=True)
class ParsedCommand:
    """A message that was recognised as a command."""

    command: ChatCommand
    argument: str | None  # None: it has a slash, but not what the command takes
    slash: bool


def recognise(text: str, commands: Iterable[ChatCommand]) -> ParsedCommand | None:
    line = _LINE.fullmatch(_COPIED_LINE.sub(r"\1", text))
    if line is None:
        return None
    word, slash = fold(line["word"]), bool(line["slash"])
    command = next((command for command in commands if word in command.names), None)
    if command is None:
        return None
    rest = _COPIED_ID.sub(r"\1", line["rest"].strip())
    if (copied := _COPIED_LINE.fullmatch(rest)) and not command.text_after_colon:
        rest = copied[1]
    bare = rest.rstrip(_FULL_STOPS)
    if re.fullmatch(command.takes, fold(bare), re.DOTALL):
        # A sentence keeps its full stop; a name or a code does not.
        return ParsedCommand(command, rest if len(bare.split()) > 1 else bare, slash)
    if command.text_after_colon and (slash or ":" in fold(line["gap"])):
        return ParsedCommand(command, rest, slash)
    return ParsedCommand(command, None, slash) if slash else None


def pick(typed: str, names: Iterable[str]) -> str:
    by_folded = {fold(name): name for name in names}
    if fold(typed) in by_folded:
        return by_folded[fold(typed)]
    raise Problem(
        phrase(
            "`{name}` is not one of the choices here: {names}.",
            name=typed,
            names=", ".join(by_folded.values()),
        )
    )


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
