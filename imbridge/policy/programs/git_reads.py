"""What a git command shows or runs because of what its repository holds."""

import posixpath
import re
import shlex
from dataclasses import replace

from imbridge.policy import reasons
from imbridge.policy.programs import kinds
from imbridge.policy.programs.git_contents import Contents, prints_lines
from imbridge.policy.programs.git_objects import guard_other_tasks, named_by
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import Arguments
from imbridge.policy.scope import is_within
from imbridge.ports.risk import Risk

_TAKE_NO_REVISION = ("add", "commit", "status", "ls-files", "check-ignore", "check-attr", "config")
_READ_THE_DISK = ("status", "diff", "diff-index", "diff-files", "blame", "annotate")
_EXPORTS = ("archive", "bundle", "format-patch", "difftool")
_PLAIN_FIELD = re.compile(r"%\((?:refname|objectname|upstream|HEAD|\w+date)(?::[\w=,-]+)?\)")
_INERT_DRIVER = re.compile(r'(git[- ]lfs|"?(\S*/)?git-crypt"?) [\w %-]*|cat|true|')
_ONE_PROGRAM = re.compile(r"([\w.+-]+)( (-[\w=-]*|%f))*")
_INTERPRETERS = re.compile(r"python[\d.]*|node|ruby|perl|php|(ba|z|da)?sh|npx|uvx?|env")


def check_described(call: Invocation, name: str, parsed: Arguments) -> None:
    if not (top := _repository(call)):
        return
    if name == "cat-file":
        parsed = replace(parsed, operands=parsed.operands[-1:])  # a type may come first
    elif name == "diff" and len(parsed.operands) == 2 and _leave(call, top, parsed.operands):
        return
    cut = 0 if name in _TAKE_NO_REVISION else parsed.before_dashes()
    named = named_by(call, parsed.operands[:cut], parsed.operands[cut:])
    guard_other_tasks(call, named.commits, every_branch=_shows_every_branch(name, parsed))
    Contents(call, top, named).guard(name, parsed)
    _note_drivers(call, top, name, parsed)


def check_undescribed(call: Invocation, name: str, args: list[str]) -> None:
    """A switch or a merge brings a commit's files in, and so shows them as well."""
    if top := _repository(call):
        words = (word.rpartition("=")[2] for word in args)
        named = named_by(call, [word for word in words if not word.startswith("-")])
        guard_other_tasks(call, named.commits, every_branch=bool({"--all", "--branches"} & {*args}))
        if name in _EXPORTS:
            Contents(call, top, named).guard_everything()


def compares_folders(call: Invocation, operands: list[str]) -> bool:
    """Outside a repository, or given a path outside it, `git diff` reads what is on the disk."""
    may_leave = any(word.startswith("/") or ".." in word.split("/") for word in operands)
    if len(operands) == 2 and may_leave:
        return True
    return not call.findings.disk.repository_of(call.cwd)


def _repository(call: Invocation) -> str | None:
    """None at level `contained` too: there the agent may read it all, and may have rigged it."""
    findings = call.findings
    top = None if findings.scope.containment else findings.disk.repository_of(call.cwd)
    if top is None or findings.places.name(call.cwd).startswith("/"):
        return None
    if call.git("rev-parse", "--git-dir") is None:
        raise Unclear(" ".join(call.args))
    return top


def _leave(call: Invocation, top: str, paths: list[str]) -> bool:
    """Both as they are written and through links, so that git surely takes them as outside."""
    written = (call.findings.disk.normalised(posixpath.join(call.cwd, path)) for path in paths)
    return any(not is_within(p, top) and not is_within(call.resolve(p), top) for p in written)


def _shows_every_branch(name: str, parsed: Arguments) -> bool:
    """More of it than its name."""
    if name in ("branch", "tag", "for-each-ref"):
        fields = _PLAIN_FIELD.sub("", " ".join(parsed.values("--format")))
        if re.search(r"%\(\*?raw", fields):  # a tag can point to a file
            raise Unclear(fields)
        return name != "tag" and (parsed.has("-v --verbose") or "%(" in fields)
    shows_commits = "--oneline" in parsed.usage.options  # all that take the options of `git log`
    return name == "show-branch" or (shows_commits and parsed.has("--all --branches"))


def _note_drivers(call: Invocation, top: str, name: str, parsed: Arguments) -> None:
    """A filter or a diff driver is the owner's, but what it loads may be the agent's."""
    reads_disk = name in _READ_THE_DISK or (name == "describe" and parsed.has("--dirty"))
    reads_disk |= name == "ls-files" and parsed.has("-m --modified")
    runs = {"filter": reads_disk, "diff": name != "grep" and prints_lines(name, parsed)}
    code = call.findings.git_code(top)
    for kind, driver, command in code.drivers() if any(runs.values()) else ():
        if runs[kind] and _may_run_project_code(call, command) and code.is_used(kind, driver):
            grant = shlex.join(["git", *name.split()])
            call.note(Risk.LOCAL, reasons.git_runs(command), grant=grant, runs_code=True)


def _may_run_project_code(call: Invocation, command: str) -> bool:
    if _INERT_DRIVER.fullmatch(command):
        return False
    if not (plain := _ONE_PROGRAM.fullmatch(command)):
        return True
    name = plain[1]
    return bool(_INTERPRETERS.fullmatch(name) or kinds.is_listed(name) or call.own_program(name))
