"""From words to the arguments that a program receives: braces, `~`, variables and globs."""

import fnmatch
import itertools
import posixpath
import re
from collections.abc import Mapping

from imbridge.policy.disk import Disk
from imbridge.policy.limits import MOST_WORDS, TooLarge
from imbridge.policy.shell.tokens import QUOTED, VARIABLE, Word
from imbridge.ports.risk import UNRESOLVED

_BRACES = re.compile(r"\{[^{},]*,[^{}]*\}")
_OTHER_BRACES = re.compile(r"\{[^{]*(,|\.\.)[^{]*\}|\{[^{}]*\{")
_ASSIGNED_TILDE = re.compile(r"\w+(\[[^=]*\])?\+?=(.*:)?~", re.DOTALL)
_ZSH_COMMAND_PATH = re.compile(r"=[^=]")
_GLOB = re.compile(r"[*?]|\[[^\[]*\]")
_PLAIN_BRACKETS = re.compile(r"\[[!^]?[\w.-]+\]", re.ASCII)
_LONGEST_PATTERN = 4096


class Matched(str):
    """One of several names that a pattern may stand for. Which, and in what order, is unsure."""

    __slots__ = ("pattern",)
    pattern: str

    def __new__(cls, name: str, pattern: str = "") -> "Matched":
        matched = super().__new__(cls, name)
        matched.pattern = pattern
        return matched


class Expander:
    """Expands a command's words as the shell would."""

    def __init__(self, disk: Disk, variables: Mapping[str, str], doubts: list[str]) -> None:
        self._disk = disk
        self._variables = variables
        self._doubts = doubts

    def arguments(self, word: Word, cwd: str, *, posix: bool = False) -> list[str]:
        """`posix`: the shell may be one without brace expansion."""
        if len(word.bare) > _LONGEST_PATTERN and re.search(r"[{\[*?]", word.bare):
            raise TooLarge
        alternatives = self._braces(word)
        if len(alternatives) > 1 and (posix or word.variables):  # {$a,b}c has the variable $ac
            self._doubts.append("{…}")
        return [
            argument
            for alternative in alternatives
            for argument in self._glob(self._substitute(alternative, cwd), cwd)
        ]

    def text(self, word: Word, cwd: str) -> str:
        return self._substitute(word, cwd).text

    def _braces(self, word: Word) -> list[Word]:
        done, pending = [], [word]
        if _OTHER_BRACES.search(_BRACES.sub(QUOTED, word.bare)) or "{}" in word.bare[:-2]:
            self._doubts.append("{…}")
        while pending:
            word = pending.pop()
            if not (braces := _BRACES.search(word.bare)):
                done.append(word)
                continue
            start, end = braces.span()
            cuts = [start, *(i for i in range(start, end) if word.bare[i] == ","), end - 1]
            for left, right in reversed(list(itertools.pairwise(cuts))):
                text, bare = (
                    s[:start] + s[left + 1 : right] + s[end:] for s in (word.text, word.bare)
                )
                if not text or "~" in bare:
                    self._doubts.append("{…}")
                pending.append(Word(text, bare))
            if len(done) + len(pending) > MOST_WORDS:
                raise TooLarge
        return done

    def _substitute(self, word: Word, cwd: str) -> Word:
        result, at = Word(), 0
        if _ASSIGNED_TILDE.match(word.bare) or _ZSH_COMMAND_PATH.match(word.bare):
            self._doubts.append(word.text)
        if assigned := re.match(r"\w+=(?=~(/|$))", word.bare):  # bash expands it in `dd if=~/x`
            at = assigned.end() + 1
            result.add(assigned[0] + self._variables["HOME"], QUOTED)
        elif word.bare.startswith("~"):
            user = word.bare.partition("/")[0]
            if user != "~" or word.has_quotes:
                self._doubts.append(word.text)
            home = self._variables["HOME"]
            mine = user in ("~", f"~{posixpath.basename(home)}")
            other = "/root" if user == "~root" else f"/home/{word.text[1 : len(user)]}"
            result.add(home if mine else other, QUOTED)
            at = len(user)
        while (start := word.bare.find(VARIABLE, at)) >= 0:
            result.text += word.text[at:start]
            result.bare += word.bare[at:start]
            at = word.text.find("}", start) + 1 or len(word.text)
            name = word.text[start + 2 : at - 1]
            result.add(cwd if name == "PWD" else self._variables.get(name, UNRESOLVED), QUOTED)
            if len(result.text) > _LONGEST_PATTERN + len(word.text):
                raise TooLarge
        return Word(result.text + word.text[at:], result.bare + word.bare[at:])

    def _glob(self, word: Word, cwd: str) -> list[str]:
        if not _GLOB.search(word.bare):
            return [word.text]
        if "[" in _PLAIN_BRACKETS.sub("", word.bare):
            self._doubts.append(word.text)
        pattern = "".join(
            f"[{character}]" if mask == QUOTED and character in "*?[" else character
            for character, mask in zip(word.text, word.bare, strict=True)
        )
        names = self._matches(pattern, cwd)
        if not names:
            return [word.text]
        if any(name.startswith("-") for name in names):
            self._doubts.append(word.text)
        # A file that this line makes may not be there yet, and shells differ over `**` and `.*`.
        differs = "**" in pattern or names[0].split("/").count("..") > pattern.split("/").count(
            ".."
        )
        certain = len(names) == 1 and not self._disk.changed and not differs
        return names if certain else [Matched(name, word.text) for name in names]

    def _matches(self, pattern: str, cwd: str) -> list[str]:
        found = [""]
        *folders, last = pattern.split("/")
        for part in folders:
            found = [f"{path}/" for start in found for path in self._step(start, part, cwd)] + (
                found if part == "**" else []
            )
        names = {path for start in found for path in self._step(start, last, cwd)}
        return sorted(name for name in names if name and self._disk.has(posixpath.join(cwd, name)))

    def _step(self, start: str, part: str, cwd: str) -> list[str]:
        if not _GLOB.search(part):
            return [start + part]
        folder = self._disk.resolve(posixpath.join(cwd, start))
        if part == "**":
            below = self._disk.walk(folder, lambda name, _: "/." not in f"/{name}")
            return [start + entry.name for entry in below]
        # Some shells match ".." with ".*", and some take ^ in brackets as itself.
        names = [*self._disk.names(folder), ".."]
        spellings = {part, part.replace("[^", "[!")}
        return [
            start + name
            for name in names
            if (part.startswith(".") or not name.startswith("."))
            and any(_could_match(name, spelling) for spelling in spellings)
        ]


def _could_match(name: str, pattern: str) -> bool:
    """By characters or, as in the C locale, by bytes."""
    return fnmatch.fnmatchcase(name, pattern) or (
        not name.isascii()
        and fnmatch.fnmatchcase(*(s.encode(errors="replace") for s in (name, pattern)))
    )
