"""Shells and language runtimes: a script is project code, and inline code is not understood."""

import re
import shlex
from collections.abc import Sequence

from imbridge.policy import reasons
from imbridge.policy.programs import kinds
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import parse
from imbridge.ports.risk import Risk

_SHELL_OPTION = re.compile(r"-[celuxv]+o?|-o|--login|--noprofile|--norc")
_INLINE_OPTION = re.compile(r"-[a-zA-Z]{0,4}[ceEpr]|--eval|--print")
# Exactly those that are followed by code.
_TAKES_CODE = {
    "python": re.compile(r"-[bBdEIOqsSuv]*c"),
    "node": re.compile(r"-(e|p|pe)|--eval|--print"),
    "tsx": re.compile(r"-[ep]|--eval|--print"),
    "ts-node": re.compile(r"-[ep]|--eval|--print"),
    "ruby": re.compile(r"-[anlpw]*e"),
    "perl": re.compile(r"-[anlpw\d]*[eE]"),
    "php": re.compile(r"-r"),
    "lua": re.compile(r"-e"),
    "Rscript": re.compile(r"-e"),
}
_BEFORE_CODE = re.compile(
    r"-[bBdEIOqSuv]+|-(?=.)[anlpw\d]*(i(\.\w+)?)?|--input-type=\w+|--no-warnings"
)


def shell(call: Invocation) -> None:
    args, inline = list(call.args), False
    while args and args[0].startswith(("-", "+")):
        option = args.pop(0)
        inline |= bool(re.fullmatch(r"-\w*c\w*", option))
        value = args.pop(0) if args and re.fullmatch(r"[-+]\w*[oO]", option) else "pipefail"
        if not _SHELL_OPTION.fullmatch(option) or value != "pipefail":
            call.not_understood(reasons.unclear_use(call.program, option))
    if call.program not in ("bash", "zsh", "sh", "dash"):
        call.not_understood(reasons.runs_unknown(call.program))
    if inline and args:
        call.shell.interpret(args[0], call.cwd, posix=call.program in ("sh", "dash"))
        if args[1:] or type(args[0]) is not str:
            raise Unclear(args[-1])
    elif args:
        kinds.run_script(call, len(call.argv) - len(args), grantable=False)
    else:
        call.inline_code([])
        call.note(Risk.UNKNOWN, reasons.RUNS_INLINE_CODE, obscure=True)
        call.shell.interpret(call.stdin.text or "", call.cwd)


def evaluate(call: Invocation) -> None:
    call.inline_code(call.args)
    call.shell.interpret(" ".join(call.args), call.cwd)


def source(call: Invocation) -> None:
    """A sourced file can redefine every later command. Only a virtualenv's is expected to."""
    if len(call.args) != 1 or not call.args[0].endswith("/bin/activate"):
        raise Unclear(" ".join(call.args))
    kinds.run_script(call, 1, grantable=False)


def python(call: Invocation) -> None:
    args = call.args
    for index, word in enumerate(args[:-1]):
        if word == "-m" and not parse("python", args[:index]).operands:
            _module(call, args[index + 1], index + 3)
            return
        if not word.startswith("-") and args[index - 1 : index] not in (("-W",), ("-X",)):
            break
        if _INLINE_OPTION.fullmatch(word):
            break
    _runtime(call, "python")


def _module(call: Invocation, module: str, start: int) -> None:
    top = module.partition(".")[0]
    if top == "imbridge":
        call.note(Risk.FORBIDDEN, reasons.CONTROLS_BRIDGE)
    path = module.replace(".", "/")
    files = [f"{root}{path}{end}" for root in ("", "src/") for end in (".py", "/__main__.py")]
    own = [file for file in files if call.exists(file)]
    if kinds.kinds_of(module, call.argv[start:])[0] or not own:
        kinds.judge_by_kind(call, module, start)
        return
    for file in own:
        call.hand_over(file)
    names = [module, *kinds.purposes(call.argv[start:])]
    kinds.run_project_code(call, shlex.join(call.argv[:start]), call.argv[start:], names)


def runtime(call: Invocation) -> None:
    _runtime(call, "node" if call.program == "nodejs" else call.program)


def _runtime(call: Invocation, name: str) -> None:
    if call.args == ("--version",) or (name, *call.args) in (("python", "-V"), ("node", "-v")):
        return
    for at, word in enumerate(call.args[:-1]):
        if _TAKES_CODE[name].fullmatch(word):
            _inline(call, call.args[at + 2 :])
            return
        if not _BEFORE_CODE.fullmatch(word):
            break
    try:
        parsed = parse(name, call.args)
    except Unclear as unclear:
        if not _INLINE_OPTION.match(unclear.word):
            raise
        call.inline_code(call.args)
        return
    if parsed.has("--test"):
        kinds.run_project_code(call, f"{call.argv[0]} --test", parsed.operands, [])
    elif parsed.operands[:1] in ([], ["-"]):
        _inline(call, parsed.operands[1:])
    else:
        kinds.run_script(call, len(call.argv) - len(parsed.operands))


def _inline(call: Invocation, args: Sequence[str]) -> None:
    call.inline_code(call.args, trusted=True)
    kinds.hand_over(call, args)
