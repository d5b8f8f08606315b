"""One program, about to run with these arguments."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from imbridge.policy import reasons
from imbridge.policy.effects import EffectRecorder
from imbridge.policy.hosts import hosts_in
from imbridge.policy.scope import is_within
from imbridge.ports.phrase import Phrase
from imbridge.ports.risk import Risk

_HOME_PATH = re.compile(r"""(?:~|\$HOME\b|\$\{HOME\}|(?<![\w.:/])(?=/\w))(/[^\s'"`;|&<>(),]*)""")
_MOST_MENTIONS = 200


class Unclear(Exception):
    """An argument is not understood, so the program may do anything."""

    def __init__(self, word: str) -> None:
        self.word = word


@dataclass(slots=True)
class Pipe:
    """What is known of the bytes between two commands."""

    text: str | None = None
    files: Callable[[], list[str]] | None = None  # it holds nothing but some of these names


class Shell(Protocol):
    """What judges the commands that a program starts in turn."""

    def launch(self, call: "Invocation") -> None: ...

    def interpret(self, source: str, cwd: str, *, posix: bool = False) -> None: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Invocation(EffectRecorder):
    """One run of a program, which records its effects."""

    shell: Shell
    stdin: Pipe = field(default_factory=Pipe)
    stdout: Pipe = field(default_factory=Pipe)

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2]

    @property
    def args(self) -> tuple[str, ...]:
        return self.argv[1:]

    def launch(self, argv: Sequence[str]) -> None:
        """Judge the command that this one starts."""
        if argv:
            self.shell.launch(replace(self, argv=tuple(argv), stdout=Pipe()))

    def git(self, *arguments: str, stdin: str = "") -> str | None:
        return self.findings.disk.git(self.cwd, *arguments, stdin=stdin)

    def own_program(self, name: str) -> str | None:
        """The project's file that PATH may lead to for this name."""
        places = self.findings.places
        found = self.findings.search_path.candidates(name, self.cwd)
        return next((path for path in found if is_within(path, places.top)), None)

    def not_understood(self, reason: Phrase) -> None:
        self.note(Risk.UNKNOWN, reason, runs_code=True)
        self.screen(self.args)

    def screen(self, words: Sequence[str]) -> None:
        """For words of unknown meaning: find the forbidden paths, and what rules may name."""
        for word in words:
            for path in possible_paths(word):
                self.hand_over(path, guards=False)
            for host in hosts_in(word):
                self.note(Risk.READ, reasons.ONLY_READS, host=host)

    def inline_code(self, code: Sequence[str], *, trusted: bool = False) -> None:
        """`trusted`: at that level it counts as project code."""
        text = " ".join([*code, self.stdin.text or ""])
        EffectRecorder(self.findings, self.cwd, (*self.argv, text)).note(
            Risk.UNKNOWN, reasons.RUNS_INLINE_CODE, runs_code=True, trusted=trusted
        )
        self.screen(self.args)
        for mention in list(_HOME_PATH.finditer(text))[:_MOST_MENTIONS]:
            home = "" if mention[0] == mention[1] else self.findings.places.home
            self.hand_over(home + mention[1], guards=False)
        for host in hosts_in(text):
            self.note(Risk.READ, reasons.ONLY_READS, host=host)


def possible_paths(word: str) -> list[str]:
    """The word, or the value in `--flag=VALUE`, `-fVALUE`, `name=@VALUE` and the like."""
    if "\n" in word:
        return []
    paths = [] if word.startswith("-") else [word, word.partition(":")[0]]
    if short := re.match(r"-[A-Za-z]+?([./].*)|-[A-Za-z](.+/.*)", word):
        paths.append(short[1] or short[2])
    if inner := re.findall(r"(?:[=@<]|file://|:(?!//))([^=@<:]+)", word):
        paths += inner[:8]
    return [path for path in dict.fromkeys(paths) if path]
