"""Programs that start another, and the variables that may be set for it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from imbridge.policy import reasons
from imbridge.policy.disk import TooManyFiles
from imbridge.policy.programs.invocation import Invocation, Pipe, Unclear
from imbridge.policy.programs.usage import parse
from imbridge.policy.shell.expansion import Matched
from imbridge.ports.risk import UNRESOLVED, Risk

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.ASCII | re.DOTALL)

_HARMLESS_SETTING = re.compile(
    r"(LANG|LC_[A-Z]+)=(C|POSIX|[\w-]+\.(UTF-8|utf8))|TZ=[\w+-]+(/[\w+-]+)*|(GIT_)?PAGER=(cat)?"
    r"|(NO_COLOR|FORCE_COLOR|CLICOLOR|TERM|COLUMNS|LINES|CI|DEBUG|VERBOSE|NODE_ENV|RAILS_ENV"
    r"|RUST_BACKTRACE|RUST_LOG|CGO_ENABLED|GOOS|GOARCH|MPLBACKEND|DJANGO_SETTINGS_MODULE"
    r"|GIT_OPTIONAL_LOCKS|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8|IOENCODING))=[\w.-]*"
)
# What these do to a file does not depend on its place among the operands.
READERS = re.compile(
    r"cat|[ef]?grep|rg|head|tail|wc|ls|nl|stat|file|du|(md5|sha\d+)sum|basename|dirname"
)
_MOST_FILES = 5000
_MOST_GUESSES = 6


def assign(call: Invocation, setting: str) -> None:
    name, _, value = setting.partition("=")
    if name == "PYTHONPATH":
        for folder in value.split(":"):
            call.look(folder)
        grant = shlex.quote(setting)
        call.note(Risk.LOCAL, reasons.sets_variable(name), grant=grant, runs_code=True)
    elif not _HARMLESS_SETTING.fullmatch(setting):
        call.note(Risk.UNKNOWN, reasons.sets_variable(name), runs_code=True)
        call.screen([value])


def export(call: Invocation) -> None:
    if not call.args or not all(map(ASSIGNMENT.fullmatch, call.args)):
        raise Unclear(" ".join(call.args))
    for setting in call.args:
        assign(call, setting)


def env(call: Invocation) -> None:
    inner = parse("env", call.args).operands
    while inner and "=" in inner[0]:
        assign(call, inner.pop(0))
    if not inner:
        call.note(Risk.RISKY, reasons.SHOWS_ENVIRONMENT)
    call.launch(inner)


def plain(call: Invocation) -> None:
    parsed = parse(call.program, call.args)
    if call.program == "timeout":
        parsed.take()
    if call.program != "command" or not parsed.options:
        call.launch(parsed.operands)


def sudo(call: Invocation) -> None:
    call.note(Risk.RISKY, reasons.RUNS_AS_ANOTHER_USER, runs_code=True)
    effects = call.findings.effects
    first = len(effects)
    inner = parse("sudo", call.args).operands
    call.launch(("env", *inner) if inner and "=" in inner[0] else inner)
    # A rule or a grant for the command alone does not cover it as root.
    effects[first:] = [
        replace(effect, argv=call.argv, grant=None) if effect.risk > Risk.READ else effect
        for effect in effects[first:]
    ]


def xargs(call: Invocation) -> None:
    parsed = parse("xargs", call.args)
    inner = parsed.operands or ["echo"]
    reads = READERS.fullmatch(inner[0])
    if placeholders := parsed.values("-I"):
        last = placeholders == ["{}"] == inner[-1:] and "{}" not in " ".join(inner[:-1])
        reads = reads if last else None
    files = call.stdin.files() if call.stdin.files and reads else None
    if files is not None and not any(re.search(r"""[\s'"\\]|^-""", f) for f in files):
        run_on_files(call, inner[:-1] if placeholders else inner, files)
        return
    call.not_understood(reasons.runs_on_unseen(inner[0]))
    call.launch([*inner, *(call.stdin.text or UNRESOLVED).split()])


def run_on_files(call: Invocation, inner: Sequence[str], files: Sequence[str]) -> None:
    """A reader may get any of `files` as its last operands, or none of them."""
    if len(files) > _MOST_FILES:
        raise TooManyFiles
    quiet = replace(call, stdin=Pipe())
    quiet.launch([*inner, *map(Matched, files or ["/dev/null"])])
    if not files:
        quiet.launch(inner)


def guess_inner(call: Invocation) -> None:
    """For a wrapper that is not understood: any of its first words may begin the command."""
    starts = [i for i, word in enumerate(call.args) if not word.startswith("-")][:_MOST_GUESSES]
    effects = call.findings.effects
    first = len(effects)
    for index in starts:
        if " " in call.args[index]:
            call.shell.interpret(" ".join(call.args[index:]), call.cwd)
        else:
            call.launch(call.args[index:])
    # The wrong guesses must not show on the card, but rules still get to see every one.
    effects[first:] = [
        effect if effect.risk is Risk.FORBIDDEN else replace(effect, risk=Risk.READ)
        for effect in effects[first:]
    ]
