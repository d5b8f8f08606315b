"""From a program's name to the code or the table that knows it."""

import posixpath
import re
import shlex
from collections.abc import Callable

from imbridge.policy import reasons
from imbridge.policy.programs import (
    builtins,
    find,
    git,
    interpreters,
    kinds,
    languages,
    network,
    readers,
    wrappers,
    writers,
)
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import is_described, parse
from imbridge.policy.self_running import is_known_to_run
from imbridge.policy.shell.expansion import Matched
from imbridge.ports.risk import UNRESOLVED, Risk

Handler = Callable[[Invocation], None]

_BY_NAMES: dict[str, Handler] = {
    "echo": builtins.echo,
    "printf": builtins.printf,
    "test [ [[": builtins.test,
    "set": builtins.set_options,
    "exit break continue": builtins.leave,
    "date": builtins.date,
    "imbridge": builtins.bridge,
    "imbridge-chat": builtins.chat,
    "ls du tree": readers.listing,
    "head tail sort uniq": readers.lines,
    "diff": readers.diff,
    "grep egrep fgrep": readers.grep,
    "rg": readers.ripgrep,
    "find": find.find,
    "sed": languages.sed,
    "awk gawk mawk": languages.awk,
    "jq": languages.jq,
    "git": git.git,
    "tee": writers.tee,
    "mkdir": writers.mkdir,
    "cp": writers.copy,
    "mv": writers.move,
    "ln": writers.link,
    "rm rmdir unlink shred": writers.remove,
    "chmod chown chgrp": writers.permissions,
    "dd": writers.dd,
    "curl": network.curl,
    "wget": network.wget,
    "ssh": network.ssh,
    "printenv": builtins.printenv,
    "export": wrappers.export,
    "env": wrappers.env,
    "timeout nice stdbuf time command": wrappers.plain,
    "sudo doas": wrappers.sudo,
    "xargs": wrappers.xargs,
    "bash zsh sh dash ksh ash fish": interpreters.shell,
    "eval": interpreters.evaluate,
    "source .": interpreters.source,
    "python": interpreters.python,
    "node nodejs ruby perl php lua Rscript tsx ts-node": interpreters.runtime,
}
_HANDLERS = {name: handler for names, handler in _BY_NAMES.items() for name in names.split()}
_WRAPPERS = (wrappers.env, wrappers.plain, wrappers.sudo, wrappers.xargs)
_RUNTIMES = (interpreters.python, interpreters.runtime)
_SYSTEM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")
_ABOUT = (("--version",), ("--help",))
_VARIANT = re.compile(r"(python|pip)[\d.]+|(mkfs)\.\w+")


def dispatch(call: Invocation) -> None:
    variant = _VARIANT.fullmatch(call.program)
    name = variant[1] or variant[2] if variant else call.program
    handler = _HANDLERS.get(name)
    kind = kinds.kinds_of(name, call.args)[0]
    call.note(Risk.READ, reasons.ONLY_READS)
    try:
        unnamed = UNRESOLVED in call.argv[0] or isinstance(call.argv[0], Matched)
        if unnamed:
            call.note(Risk.UNKNOWN, reasons.runs_unknown(call.argv[0]), obscure=True)
        if unnamed or "wrappers" in kind:
            raise Unclear(call.argv[0])
        if _is_local(call, name, handler, known=bool(kind)):
            return
        if call.args in _ABOUT and is_described(name) and handler not in _RUNTIMES:
            return
        if kinds.only_tells_version(call.argv[0] if "/" in call.argv[0] else name, call.args):
            return
        if handler:
            handler(call)
        elif is_described(name):
            parse(name, call.args).apply(call)
        else:
            kinds.judge_by_kind(call, name)
    except Unclear as unclear:
        _give_up(call, unclear.word)
        _look_further(call, handler, kind)


def _look_further(call: Invocation, handler: Handler | None, kind: set[str]) -> None:
    """The call already asks, but it may yet be forbidden or meet a rule."""
    if handler in _WRAPPERS or kind & {"wrappers", "launchers"}:
        wrappers.guess_inner(call)
    if handler in (network.curl, network.wget, network.ssh, git.git):
        kinds.note_hosts(call, call.args)
    if handler in (readers.grep, readers.ripgrep, writers.copy):
        for folder in filter(call.is_folder, call.args):
            call.below(call.resolve(folder))


def _give_up(call: Invocation, word: str) -> None:
    if word and word != call.argv[0]:
        call.not_understood(reasons.unclear_use(call.program, word))
    else:
        call.not_understood(reasons.runs_unknown(call.argv[0]))


def _is_local(call: Invocation, name: str, handler: Handler | None, *, known: bool) -> bool:
    """Check a program that is given by its path. True if its name says nothing more."""
    folder = posixpath.dirname(call.argv[0])
    if not folder:
        _check_search_path(call, is_tool=handler in _RUNTIMES or kinds.is_listed(name))
    if not folder or (folder in _SYSTEM_FOLDERS and name != "imbridge-chat"):
        return False
    if known or handler in _RUNTIMES:
        # A virtualenv's python is a link to the system's, so only its folder has to be inside.
        call.look(folder)
        call.findings.subjects.add(call.resolve(call.argv[0]))
        if call.args[:1] in (("--version",), ("-V",), ("-v",)) and not known:
            call.note(Risk.LOCAL, reasons.runs_project_code(call.argv[0]), runs_code=True)
        return False
    # ./git may well be git, but bin/test is the project's own.
    own = handler in (None, builtins.test)
    kinds.run_script(call, 0, grantable=own)
    return own


def _check_search_path(call: Invocation, *, is_tool: bool) -> None:
    """With a folder of the project on PATH, `ls` may be the project's own."""
    if not (path := call.own_program(call.program)):
        return
    call.findings.subjects.add(call.resolve(path))
    name = call.findings.places.name(path)
    # Only an install fills an environment, and its tools are project code already.
    if not (is_tool and is_known_to_run(name)):
        grant = shlex.quote(name)
        call.note(Risk.LOCAL, reasons.runs_project_code(name), grant=grant, runs_code=True)
