"""Programs that kinds.toml knows by their purpose, and the project's own scripts."""

import functools
import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from typing import Any

from imbridge.policy import reasons
from imbridge.policy.hosts import host_of, hosts_in, remote_host
from imbridge.policy.places import is_disk
from imbridge.policy.programs.invocation import Invocation, Unclear, possible_paths
from imbridge.policy.programs.publishing import open_pull_request
from imbridge.policy.shell.expansion import Matched
from imbridge.ports.risk import Risk

_LONGEST_ENTRY = 3
_RISKS = {
    "installs": (Risk.RISKY, reasons.INSTALLS),
    "queries": (Risk.RISKY, reasons.READS_REMOTE),
    "destroys": (Risk.RISKY, reasons.DELETES_REMOTE),
    "deploys": (Risk.RISKY, reasons.DEPLOYS),
    "network": (Risk.RISKY, reasons.USES_NETWORK),
    "system": (Risk.RISKY, reasons.CHANGES_SYSTEM),
    "containers": (Risk.RISKY, reasons.USES_CONTAINERS),
    "patches": (Risk.RISKY, reasons.APPLIES_PATCH),
    "packs": (Risk.RISKY, reasons.PACKS),
    "catastrophic": (Risk.FORBIDDEN, reasons.CATASTROPHIC),
}
_DEPLOYING = re.compile(
    r"(?<![a-z])(re|pre|post)?(deploy|publish|release|push|upload|ship|provision|destroy|rollout)"
    r"(?![a-z])|[a-z](Deploy|Publish|Push|Upload)"
)
_INSTALLING = re.compile(r"(?<![a-z])((un|re|pre|post)?install|develop)(?![a-z])")
_TEST_FILE = re.compile(r"(^|[._-])(tests?|spec)([._-]|$)|runtests")
_PLAIN_SETTING = re.compile(r"\w+=(\d*|true|false|yes|no|on|off|debug|release)")
_LAUNCHER_FLAGS = ("--frozen", "--locked", "--no-sync", "--offline", "--quiet", "-q", "--")
_DOMAIN = re.compile(r"([\w.-]++@)?[\w-]++(\.[\w-]++)+(:\d+)?")
_BRIDGE = re.compile(r"imbridge(\.service|[@= ].*)?")
_WORD = re.compile(r"[a-z][\w:-]*")
_NO_COMMAND = re.compile(r"\w[\w-]*:[\w:-]+|serve|watch|check|fmt|clean|e2e|coverage|docs|generate")
_LARGEST_PACKAGE = 1_000_000
_TASK_FILES = ("Makefile", "makefile", "GNUmakefile", "package.json", "justfile", "Rakefile")


@functools.cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@functools.cache
def _entries() -> dict[tuple[str, ...], set[str]]:
    entries: dict[tuple[str, ...], set[str]] = {}
    for kind, listed in _tables().items():
        for entry in listed.split(",") if isinstance(listed, str) else ():
            entries.setdefault(tuple(entry.split()), set()).add(kind)
    return entries


def kinds_of(name: str, args: Sequence[str]) -> tuple[set[str], int]:
    """The kinds of the longest entry that fits, and how many arguments that entry names."""
    entries = _entries()
    for count in range(min(len(args), _LONGEST_ENTRY - 1), -1, -1):
        words = (name, *args[:count])
        wild = count and not words[-1].startswith("-") and entries.get((*words[:-1], "*"))
        if kinds := entries.get(words) or wild:
            return kinds, count
    return set(), 0


def judge_by_kind(call: Invocation, name: str, start: int = 1) -> None:
    """`name` is the program, or the module of `python -m`; its arguments begin at `start`."""
    kinds, count = kinds_of(name, call.argv[start:])
    prefix, rest = call.argv[: start + count], call.argv[start + count :]
    if kinds & {"runs", "targets"}:
        _refuse_unsafe_options(name, rest)
        _run_known(call, prefix, rest, by_target="targets" in kinds)
        return
    if not kinds and name in ("pnpm", "yarn") and start == 1 and _is_script(call):
        _run_known(call, prefix, rest, by_target=True)
        return
    if rest in (("--version",), ("-v",), ("-V",)) and not count and _is_development_tool(name):
        # Even this loads the project's configuration and plugins.
        run_project_code(call, shlex.join(call.argv), [], [])
        return
    if "launchers" in kinds:
        _launch(call, name, prefix, rest)
        return
    call.screen(call.args)
    if "archivers" in kinds:
        for folder in filter(call.is_folder, rest):
            call.below(call.resolve(folder))
    if "network" in kinds:
        note_hosts(call, rest)
    elif kinds <= {"deploys", "queries", "destroys"}:
        values = (word.rpartition("=")[2] for word in rest)
        note_hosts(call, [v for v in values if _DOMAIN.fullmatch(v) and not call.exists(v)])
    _refuse_forbidden(call, kinds, prefix)
    if "publishes" in kinds and "--help" not in rest:
        open_pull_request(call)
        return
    unknown = (Risk.RISKY, reasons.runs_unknown(shlex.join(call.argv[: start + 1])))
    risk, reason = next((_RISKS[kind] for kind in _RISKS if kind in kinds), unknown)
    call.note(risk, reason, runs_code=True)


def is_listed(name: str) -> bool:
    return any(words[0] == name for words in _entries())


def only_tells_version(name: str, args: Sequence[str]) -> bool:
    return len(args) == 1 and args[0] in _tables()["versions"].get(name, "").split()


def _is_script(call: Invocation) -> bool:
    """In `pnpm NAME`, a command of pnpm's own comes first, and a program of that name last."""
    name = call.args[0] if call.args else ""
    return bool(_NO_COMMAND.fullmatch(name)) and _has_script(call, name)


def _has_script(call: Invocation, name: str) -> bool:
    package = call.findings.disk.content(call.resolve("package.json"), _LARGEST_PACKAGE)
    try:
        return name in json.loads(package or b"")["scripts"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _is_development_tool(name: str) -> bool:
    return any(words[0] == name and "runs" in kinds for words, kinds in _entries().items())


def _refuse_forbidden(call: Invocation, kinds: set[str], prefix: Sequence[str]) -> None:
    operands = [word for word in call.args if not word.startswith("-")]
    # Options before a subcommand hide it from the table.
    kinds = kinds | kinds_of(call.program, operands)[0]
    exports_keys = any(word.startswith("--export-secret") for word in call.args)
    if "credentials" in kinds or exports_keys:
        call.note(Risk.FORBIDDEN, reasons.touches_credentials(" ".join(prefix)))
    on_disk = "partitioners" in kinds and any(is_disk(call.resolve(word)) for word in operands)
    lists = not {"-l", "--list", "print", "-p"}.isdisjoint(call.args)
    kills_all = call.program == "kill" and call.args[1:][-1:] == ("-1",)
    if "catastrophic" in kinds or (on_disk and not lists) or kills_all:
        call.note(Risk.FORBIDDEN, reasons.CATASTROPHIC)
    if kinds & {"system", "installs"} and any(map(_BRIDGE.fullmatch, operands)):
        call.note(Risk.FORBIDDEN, reasons.CONTROLS_BRIDGE)


def note_hosts(call: Invocation, words: Sequence[str]) -> None:
    """For owners' rules: every word that could be a host."""
    for word in words:
        if re.fullmatch(r"[\w@\[$][^\s]*", word):
            call.note(Risk.READ, reasons.ONLY_READS, host=remote_host(word) or host_of(word))


def _refuse_unsafe_options(name: str, args: Sequence[str]) -> None:
    unsafe = _tables()["unsafe_options"]
    for word in args:
        given = word.partition("=")[0]
        for option in f"{unsafe['*']} {unsafe.get(name, '')}".split():
            abbreviated = len(given) > 3 and given.startswith("--") and option.startswith(given)
            bundled = len(option) == 2 and re.match(f"-[A-Za-z]*{option[1]}", word)
            if option in (word, given) or abbreviated or bundled:
                raise Unclear(word)


def _run_known(
    call: Invocation, prefix: Sequence[str], args: Sequence[str], *, by_target: bool
) -> None:
    targets = []
    if by_target:
        own = args[: args.index("--")] if "--" in args and len(prefix) > 1 else args
        targets = [word for word in own if not word.startswith("-") and not word.isdigit()]
        for word in args:
            # A variable given to make becomes part of its commands.
            assigns = (
                "=" in word and not word.startswith("-") and not _PLAIN_SETTING.fullmatch(word)
            )
            if (assigns and word in own) or word in ("-", "exec", "/dev/stdin"):
                raise Unclear(word)
        if len(prefix) > 1 and targets and not _declares(call, targets[0]):
            raise Unclear(targets[0])
        # An option can choose another file or target, so it is then part of what is granted.
        prefix = [*prefix, *own]
    elif prefix[-1] != call.argv[0]:
        call.hand_over(prefix[-1])
        if re.search(r"@|^\w+\.\w+/", prefix[-1]):  # `go run` fetches such a package
            call.note(Risk.RISKY, reasons.INSTALLS, runs_code=True)
    for folder in (".", *filter(call.is_folder, args if by_target else ())):  # make -C FOLDER
        call.findings.subjects.update(call.resolve(f"{folder}/{name}") for name in _TASK_FILES)
    run_project_code(call, shlex.join(prefix), args, targets)


def _declares(call: Invocation, script: str) -> bool:
    """`yarn run rm` runs the program rm if the project has no script by that name."""
    return call.program not in ("yarn", "bun") or _has_script(call, script)


def run_script(call: Invocation, index: int, *, grantable: bool = True) -> None:
    """The word at `index` is a file that is run, and the words after it are its arguments."""
    script, args = call.argv[index], call.argv[index + 1 :]
    if isinstance(script, Matched):
        raise Unclear(script)
    call.read(script)
    call.findings.subjects.add(call.resolve(script))
    if script.startswith(("/dev/", "/proc/")):
        call.inline_code([])
    name = posixpath.basename(script)
    is_test = _TEST_FILE.search(name)
    subcommand = [word for word in args[:1] if _WORD.fullmatch(word) and not is_test]
    names = [] if is_test else [script, *purposes(args)]
    whole = shlex.join(call.argv[: index + 1])
    grant = " ".join([whole, *subcommand])
    run_project_code(call, grant, args, names, grantable=grantable, wider_grant=whole)


def purposes(args: Sequence[str]) -> list[str]:
    """The arguments that may say what a script is to do, wherever they stand."""
    if args and _TEST_FILE.search(args[0]) and _WORD.fullmatch(args[0]):
        return []  # the rest names what is tested
    words = (w.lstrip("-") for arg in args if arg != "--release" for w in arg.split("="))
    return [word for word in words if _WORD.fullmatch(word)]


def run_project_code(
    call: Invocation,
    prefix: str,
    args: Sequence[str],
    names: Sequence[str],
    *,
    grantable: bool = True,
    wider_grant: str | None = None,
) -> None:
    """`names` say what the code is for: a script's name, or a target."""
    grant = prefix if grantable else None
    call.note(
        Risk.LOCAL,
        reasons.runs_project_code(prefix),
        grant=grant,
        wider_grant=wider_grant,
        runs_code=True,
    )
    if any(map(_DEPLOYING.search, names)):
        call.note(Risk.RISKY, reasons.DEPLOYS)
    elif any(map(_INSTALLING.search, names)):
        call.note(Risk.RISKY, reasons.INSTALLS)
    hand_over(call, args)


def hand_over(call: Invocation, args: Sequence[str]) -> None:
    """The arguments of project code must stay in the workspace."""
    for word in args:
        hosts = hosts_in(word)
        for host in hosts:
            call.note(Risk.RISKY, reasons.contacts(host), host=host)
        for path in () if hosts else possible_paths(word):
            call.hand_over(path)


def _launch(call: Invocation, name: str, prefix: Sequence[str], inner: Sequence[str]) -> None:
    inner = list(dropwhile(_LAUNCHER_FLAGS.__contains__, inner))
    if name == "coverage" or (name, *inner[:1]) == ("uv", "-m"):
        inner = ("python", *inner)
    if not inner or inner[0].startswith("-"):
        raise Unclear(inner[0] if inner else name)
    if name == "npx" and not call.exists(f"node_modules/.bin/{inner[0]}"):
        call.note(Risk.RISKY, reasons.INSTALLS, runs_code=True)
    effects = call.findings.effects
    first = len(effects)
    call.launch(("python", *inner) if inner[0].endswith(".py") else inner)
    local = [index for index in range(first, len(effects)) if effects[index].risk is Risk.LOCAL]
    for index in local:
        grant, wider = (
            each and f"{shlex.join(prefix)} {each.removeprefix('python ' * (name == 'coverage'))}"
            for each in (effects[index].grant, effects[index].wider_grant)
        )
        effects[index] = replace(effects[index], argv=call.argv, grant=grant, wider_grant=wider)
    if not local:
        call.note(Risk.LOCAL, reasons.runs_project_code(shlex.join(prefix)), runs_code=True)
