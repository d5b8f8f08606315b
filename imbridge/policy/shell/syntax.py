"""From tokens to lists, pipelines, subshells and blocks."""

import re
from collections import deque
from dataclasses import dataclass, field

from imbridge.policy.limits import DEEPEST_NESTING, MOST_COMMANDS, TooLarge
from imbridge.policy.shell.tokens import Redirect, Token, Word

# What may follow each opening word, with "…" for a list of commands.
_BLOCKS = {
    "{": re.compile(r"…\}"),
    "if": re.compile(r"…then…(elif…then…)*(else…)?fi"),
    "for": re.compile(r"do…done"),
}
_CLOSERS = ("}", "fi", "done")
_DIVIDERS = ("then", "elif", "else", "do", *_CLOSERS)
_BEFORE_A_COMMAND = ("if", "{", "!", "while", "until", "esac", "coproc", *_DIVIDERS)
BEFORE_WORDS = ("for", "select", "case", "function", "in", "repeat", "foreach", "]]")


@dataclass(slots=True)
class ShellCommand:
    """A simple command or a compound one, as parsed."""

    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    negated: bool = False
    opener: str = ""  # "(", "{", "if" or "for"
    header: list[Word] = field(default_factory=list)  # a loop's variable, then its values
    body: "Script" = field(default_factory=list)  # an `if` has its conditions and branches here


@dataclass(frozen=True, slots=True)
class Pipeline:
    """Commands joined by pipes, with the operator before them."""

    after: str  # ";", "&&" or "||"
    commands: list[ShellCommand]


Script = list[Pipeline]


def parse(tokens: list[Token], doubts: list[str]) -> Script:
    return _Parser(deque(tokens), doubts).script("", 0)


@dataclass(slots=True)
class _Parser:
    tokens: deque[Token]
    doubts: list[str]

    def script(self, opener: str, depth: int) -> Script:
        if depth > DEEPEST_NESTING:
            raise TooLarge
        script: Script = []
        joint = ";"
        while not (opener in _BLOCKS and joint == ";" and self._keyword() in _DIVIDERS):
            command = self._command(depth)
            operator = str(self.tokens.popleft()) if self.tokens else ""
            closes = operator == ")" and opener == "("
            if command == ShellCommand():
                if operator == "\n":
                    continue
                if joint != ";" or (operator and not (closes and script)):
                    self.doubts.append(operator or joint)
            elif joint in ("|", "|&") and script:
                script[-1].commands.append(command)
            else:
                script.append(Pipeline(joint, [command]))
            if not closes and (operator in ("&", "(", ")") or (opener, operator) == ("(", "")):
                self.doubts.append(operator or "(")
            if operator == "|&":
                command.redirects.append(Redirect(">&", Word("1", "1")))
            if closes or not operator:
                break
            joint = operator if operator in ("&&", "||", "|", "|&") else ";"
        return script

    def _keyword(self, index: int = 0) -> str:
        """A token's text, if the shell could take it for a reserved word."""
        token = self.tokens[index] if index < len(self.tokens) else None
        return token.bare if isinstance(token, Word) and not token.has_quotes else ""

    def _command(self, depth: int) -> ShellCommand:
        command = ShellCommand()
        while self.tokens and (not isinstance(token := self.tokens[0], str) or token == "("):
            keyword = (
                "" if command.words or command.redirects or command.opener else self._keyword()
            )
            if token == "(" and command.opener:
                break
            self.tokens.popleft()
            if isinstance(token, Redirect):
                command.redirects.append(token)
                if len(command.redirects) > MOST_COMMANDS:
                    raise TooLarge
            elif isinstance(token, str):
                self._subshell(command, depth)
            elif keyword == "!" and self._keyword() and not command.negated:
                command.negated = True
            elif keyword in _BLOCKS and (keyword != "for" or self._keyword(1) == "in"):
                self._block(command, keyword, depth)
            else:
                self._add_word(command, token)
        return command

    def _subshell(self, command: ShellCommand, depth: int) -> None:
        arithmetic = bool(self.tokens) and self.tokens[0] == "("
        command.opener, command.body = "(", self.script("(", depth + 1)
        if arithmetic or command.words or command.redirects:
            self.doubts.append("(")
            self.tokens.appendleft(";")  # so that a function's body is read as commands

    def _block(self, command: ShellCommand, opener: str, depth: int) -> None:
        command.opener, shape = opener, ""
        if opener == "for":
            while self.tokens and isinstance(word := self.tokens[0], Word):
                command.header.append(word)
                self.tokens.popleft()
            del command.header[1:2]  # in
            if self.tokens and self.tokens[0] == ";":
                self.tokens.popleft()
        while self.tokens and not shape.endswith(_CLOSERS):
            part = self.script(opener, depth + 1)
            command.body += part
            shape += "…" * bool(part) + self._keyword()
            if self.tokens:
                self.tokens.popleft()
        if not _BLOCKS[opener].fullmatch(shape):
            self.doubts.append(opener)

    def _add_word(self, command: ShellCommand, word: Word) -> None:
        if command.opener:
            self.doubts.append(word.text)
        # To a POSIX shell, `a &>file b` is two commands.
        if any(redirect.operator.startswith("&") for redirect in command.redirects):
            self.doubts.append("&>")
        if word.bare.endswith("}") and "{" not in word.bare:  # closes a block in zsh
            self.doubts.append("}")
        keyword = "" if command.words or word.has_quotes else word.bare
        if keyword in _BEFORE_A_COMMAND or keyword in BEFORE_WORDS:
            self.doubts.append(keyword)
        if word.bare == "{" and [w.bare for w in command.words[:1]] == ["function"]:
            command.words.clear()
        elif keyword not in _BEFORE_A_COMMAND:
            command.words.append(word)
