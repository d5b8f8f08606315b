"""From tokens to lists, pipelines and subshells."""

from collections import deque
from dataclasses import dataclass, field

from imbridge.policy.limits import DEEPEST_NESTING, MOST_COMMANDS, TooLarge
from imbridge.policy.shell.tokens import Redirect, Token, Word

# Each is followed by a command, or by nothing.
_KEYWORDS = frozenset(
    [
        "if",
        "then",
        "elif",
        "else",
        "fi",
        "while",
        "until",
        "do",
        "done",
        "esac",
        "coproc",
        "{",
        "}",
        "!",
    ]
)
_COMPOUNDS = frozenset(["for", "select", "case", "function", "[[", "]]", "in", "repeat", "foreach"])


@dataclass(slots=True)
class Command:
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    subshell: "Script | None" = None


@dataclass(frozen=True, slots=True)
class Pipeline:
    after: str  # ";", "&&" or "||"
    commands: list[Command]


Script = list[Pipeline]


def parse(tokens: list[Token], doubts: list[str]) -> Script:
    return _script(deque(tokens), doubts, 0)


def _script(tokens: deque[Token], doubts: list[str], depth: int) -> Script:
    if depth > DEEPEST_NESTING:
        raise TooLarge
    script: Script = []
    joint = ";"
    while True:
        command = _command(tokens, doubts, depth)
        operator = str(tokens.popleft()) if tokens else ""
        ends = not operator or (operator == ")" and depth > 0)
        if command == Command():
            if operator == "\n":
                continue
            if joint != ";" or not ends or (depth > 0 and not script):
                doubts.append(operator or joint)
        elif joint in ("|", "|&") and script:
            script[-1].commands.append(command)
        else:
            script.append(Pipeline(joint, [command]))
        if operator in ("&", "(") or (operator == ")") != (ends and depth > 0):
            doubts.append(operator or "(")
        if ends:
            return script
        joint = operator if operator in ("&&", "||", "|", "|&") else ";"


def _command(tokens: deque[Token], doubts: list[str], depth: int) -> Command:
    command = Command()
    while tokens and (not isinstance(token := tokens[0], str) or token == "("):
        if isinstance(token, Redirect):
            command.redirects.append(token)
            if len(command.redirects) > MOST_COMMANDS:
                raise TooLarge
        elif isinstance(token, Word):
            _add_word(command, token, doubts)
        elif command.subshell is not None:
            break
        else:
            tokens.popleft()
            arithmetic = bool(tokens) and tokens[0] == "("
            command.subshell = _script(tokens, doubts, depth + 1)
            if arithmetic or command.words or command.redirects:
                doubts.append("(")
                tokens.appendleft(";")  # so that a function's body is read as commands
            continue
        tokens.popleft()
    return command


def _add_word(command: Command, word: Word, doubts: list[str]) -> None:
    if command.subshell is not None:
        doubts.append(")")
    # To a POSIX shell, `a &>file b` is two commands.
    if any(redirect.operator.startswith("&") for redirect in command.redirects):
        doubts.append("&>")
    keyword = "" if command.words or word.has_quotes else word.bare
    if keyword in _KEYWORDS or keyword in _COMPOUNDS:
        doubts.append(keyword)
    if word.bare == "{" and [w.bare for w in command.words[:1]] == ["function"]:
        command.words.clear()
    elif keyword not in _KEYWORDS:
        command.words.append(word)
