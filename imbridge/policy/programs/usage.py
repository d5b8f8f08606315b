"""Reading a program's arguments by its row in usage.toml."""

import functools
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.shell.expansion import Matched

_VALUE_ROLES = ("text", "look", "read", "write", "pair", "attached")


@dataclass(frozen=True, slots=True)
class OptionSpec:
    """The options and operands that a program takes."""

    options: dict[str, str]  # each spelling -> "flag", or the role of its value
    operands: tuple[str, ...]  # roles; the last repeats
    counts: bool  # takes -NUMBER
    stops: bool  # options end at the first operand


@dataclass(slots=True)
class Arguments:
    """A program's arguments, sorted into options and operands."""

    usage: OptionSpec
    options: list[tuple[str, str]] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)
    counts: list[str] = field(default_factory=list)  # given as -NUMBER
    after_dashes: int = 0  # how many operands follow a `--`

    def before_dashes(self) -> int:
        return max(len(self.operands) - self.after_dashes, 0)

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.options if name in wanted]

    def take(self) -> str:
        """The first operand, which has a role of its own and so cannot come from a glob."""
        if not self.operands or isinstance(self.operands[0], Matched):
            raise Unclear(self.operands[0] if self.operands else "")
        return self.operands.pop(0)

    def apply_options(self, call: Invocation) -> None:
        for name, value in self.options:
            _apply(call, self.usage.options.get(name, "text"), value)

    def apply(self, call: Invocation) -> None:
        self.apply_options(call)
        roles = self.usage.operands
        for index, operand in enumerate(self.operands):
            if isinstance(operand, Matched) and index < len(roles) - 1:
                raise Unclear(operand)
            _apply(call, roles[min(index, len(roles) - 1)], operand)


def _apply(call: Invocation, role: str, value: str) -> None:
    if role == "none":
        raise Unclear(value)
    if role == "look":
        call.look(value)
    elif role == "read":
        call.read(value)
    elif role == "write":
        call.write(value)


@functools.cache
def _rows() -> dict[str, dict[str, str]]:
    files = (Path(__file__).with_name(name) for name in ("usage.toml", "git.toml"))
    tables = (tomllib.loads(file.read_text(encoding="utf-8")) for file in files)
    return {name: row for t in tables for names, row in t.items() for name in names.split(", ")}


def is_described(name: str) -> bool:
    return name in _rows()


@functools.cache
def usage_of(name: str) -> OptionSpec:
    row = _rows()[name]
    options: dict[str, str] = {}
    for role in ("flag", *_VALUE_ROLES):
        for word in row.get(role, "").split():
            spellings = [word] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
            options |= dict.fromkeys(spellings, role)
    if "like" in row:
        options = usage_of(row["like"]).options | options
    quirks = row.get("quirks", "").split()
    return OptionSpec(
        options, tuple(row.get("operands", "none").split()), "counts" in quirks, "stops" in quirks
    )


def parse(name: str, args: Sequence[str]) -> Arguments:
    """As getopt does, except that long options must be spelt in full."""
    parsed = Arguments(usage := usage_of(name))
    words = iter(args)
    for word in words:
        if word == "--":
            parsed.operands += (rest := list(words))
            parsed.after_dashes = len(rest)
        elif word == "-" or not word.startswith("-"):
            parsed.operands += [word, *words] if usage.stops else [word]
        elif word.startswith("--"):
            parsed.options.append(_long(usage, word, words))
        elif usage.counts and re.fullmatch(r"-[0-9]+", word):
            parsed.counts.append(word[1:])
        else:
            parsed.options += _short(usage, word, words)
    return parsed


def _long(usage: OptionSpec, word: str, rest: Iterator[str]) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    role = usage.options.get(name)
    if role is None or (equals and role == "pair"):
        raise Unclear(word)
    if role == "pair":
        _value(word, rest)
    return name, value if equals or role in ("flag", "attached") else _value(word, rest)


def _short(usage: OptionSpec, word: str, rest: Iterator[str]) -> Iterator[tuple[str, str]]:
    for index, letter in enumerate(word[1:], start=2):
        role = usage.options.get(name := f"-{letter}")
        # Some programs drop the = in -f=FILE and some keep it.
        if role is None or (role in ("look", "read", "write") and word[index:].startswith("=")):
            raise Unclear(word)
        if role != "flag":
            yield name, word[index:] if word[index:] or role == "attached" else _value(word, rest)
            return
        yield name, ""


def _value(option: str, rest: Iterator[str]) -> str:
    value = next(rest, None)
    if value is None or isinstance(value, Matched):
        raise Unclear(option)
    return value
