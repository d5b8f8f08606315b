"""Small commands whose arguments are not options and operands."""

import re

from imbridge.policy import reasons
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import parse
from imbridge.policy.shell.expansion import Matched
from imbridge.ports.risk import Risk

_TEXT_FORMAT = re.compile(r"%(%|-?\d*(\.\d+)?[sbq])")
_NUMBER_FORMAT = re.compile(r"%[-+0 ]*\d*(\.\d+)?[dfix]")
_FILE_TEST = re.compile(r"-[defhLrswx]")
_SHELL_SETTINGS = re.compile(r"([-+][euxv]+ ?|[-+][eux]*o (pipefail|errexit|nounset) ?)+")

# They say where and as whom a command runs, and nobody keeps a secret in them.
PUBLIC_VARIABLES = re.compile(
    r"PATH|HOME|PWD|OLDPWD|USER|LOGNAME|UID|SHELL|TERM|LANG|LC_ALL|TZ|TMPDIR|HOSTNAME|OSTYPE|CI"
    r"|BASH_VERSION|VIRTUAL_ENV|CONDA_PREFIX|CONDA_DEFAULT_ENV|PYTHONPATH|NODE_ENV|NODE_PATH"
    r"|NVM_DIR|JAVA_HOME|GOPATH|GOROOT|CARGO_HOME"
)


def printenv(call: Invocation) -> None:
    if not call.args or not all(map(PUBLIC_VARIABLES.fullmatch, call.args)):
        call.note(Risk.RISKY, reasons.SHOWS_ENVIRONMENT)


def echo(call: Invocation) -> None:
    call.stdout.text = " ".join(word for word in call.args if word not in ("-n", "-e"))


def printf(call: Invocation) -> None:
    """`-v` and `%n` set variables, and zsh evaluates what it is to print as a number."""
    template, *values = call.args[call.args[:1] == ("--",) :] or [""]
    other = _TEXT_FORMAT.sub("", template)
    evaluates = "%" in other and any(re.search(r"[\[=]|\+\+|--", value) for value in values)
    if template.startswith("-v") or "%" in _NUMBER_FORMAT.sub("", other) or evaluates:
        raise Unclear(template)
    call.stdout.text = " ".join([other, *values]).replace("\\n", "\n")


def test(call: Invocation) -> None:
    closer = {"[": ("]",), "[[": ("]]",)}.get(call.program, ())
    args = call.args[: len(call.args) - len(closer)]
    if call.args[len(args) :] != closer or any(isinstance(word, Matched) for word in args):
        raise Unclear(" ".join(args))
    match args[args[:1] == ("!",) :]:
        case (operator, path) if _FILE_TEST.fullmatch(operator):
            call.look(path)
        case ("-n" | "-z", _) | (_, "=" | "==" | "!=", _):
            pass
        case _:
            raise Unclear(" ".join(args))


def set_options(call: Invocation) -> None:
    if not _SHELL_SETTINGS.fullmatch(" ".join(call.args[:8])) or call.args[8:]:
        raise Unclear(" ".join(call.args))


def leave(call: Invocation) -> None:
    if not all(word.isdigit() for word in call.args):
        raise Unclear(" ".join(call.args))


def date(call: Invocation) -> None:
    for operand in parse("date", call.args).operands:
        if not operand.startswith("+"):  # sets the clock
            raise Unclear(operand)


def bridge(call: Invocation) -> None:
    call.note(Risk.FORBIDDEN, reasons.CONTROLS_BRIDGE)


def chat(call: Invocation) -> None:
    """The bridge checks each act itself, and only a file's content can carry anything out."""
    if any(word == "send-file" or isinstance(word, Matched) for word in call.args[:1]):
        for path in call.args[1:]:
            call.read(path)
