"""git. Its reads trust the repository's configuration, which is why .git is never a plain edit."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from imbridge.policy import reasons
from imbridge.policy.hosts import remote_host
from imbridge.policy.programs import git_reads, writers
from imbridge.policy.programs.git_objects import FILE_IN_REVISION
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.publishing import git_push
from imbridge.policy.programs.usage import Arguments, is_described, parse
from imbridge.policy.scope import is_within
from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.risk import UNRESOLVED, Risk

_TAKES_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_DISCARDS = frozenset(
    ["reset", "restore", "checkout", "clean", "rm", "rebase", "stash", "reflog", "gc", "prune"]
)
_CHANGES = frozenset(
    ["switch", "merge", "cherry-pick", "revert", "apply", "am", "init", "notes", "worktree"]
)
_OTHERS = re.compile(
    r"submodule|lfs|bisect|archive|bundle|format-patch|filter-branch|update-ref|update-index|fsck"
    r"|difftool|mergetool|sparse-checkout|help|hash-object"
)
_LOCAL = re.compile(
    r"(checkout -b|switch -c) \w[^ ]*( \w[^ ]*)?|switch \w[^ ]*|restore --staged( [^- ][^ ]*)+"
    r"|(merge|cherry-pick|revert)( --(no-edit|no-ff|ff-only|continue)| \w[^ ]*)+"
)
_HARMLESS_SETTING = re.compile(
    r"color\.\w+=\w+|core\.(pager=(cat)?|quote[pP]ath=\w+)|user\.(name|email)=.*"
)
_DESTRUCTIVE_OPTION = re.compile(r"--amend|--abort|--delete|--discard-changes|--force|-[CdDfM]")
_NAMES_ONLY = frozenset(["status", "ls-files", "ls-tree", "check-ignore", "rev-parse", "shortlog"])
_LISTS = "-l --list --contains --no-contains --merged --no-merged --points-at"
_PUBLIC_SETTING = re.compile(r"user\.(name|email)|core\.\w+|init\.\w+|(branch|remote)\.[\w./-]+")
_RUNS_COMMANDS = re.compile(r"-[a-z]*[xs]|--(ex|str|upl|rec|unsafe|temp|dir)[\w-]*(=.*)?")


def git(call: Invocation) -> None:
    at = 0
    while at < len(call.args) and call.args[at].startswith("-"):
        at += 2 if call.args[at] in _TAKES_VALUE else 1
    name, *args = call.args[at:] or ["version"]
    known = is_described(f"git {name}") or name in _DISCARDS | _CHANGES or _OTHERS.fullmatch(name)
    # Rules see the command without git's own options. An alias could be any subcommand.
    replace(call, argv=("git", name if known else UNRESOLVED, *args)).note(
        Risk.READ, reasons.ONLY_READS
    )
    if name.startswith("credential"):
        call.note(Risk.FORBIDDEN, reasons.touches_credentials(f"git {name}"))
    git_push(call, name, args, in_project=name == "push" and _is_in_project(call, call.args[:at]))
    options = parse("git", call.args[:at])
    for setting in options.values("-c"):
        if not _HARMLESS_SETTING.fullmatch(setting):
            raise Unclear(f"-c {setting}")
    for folder in options.values("-C"):
        call.look(folder)
        call = replace(call, cwd=call.resolve(folder))
    if _finds_other_repository(call):
        call.note(Risk.UNKNOWN, reasons.USES_OTHER_REPOSITORY, runs_code=True)
    if " " in name:
        raise Unclear(name)
    if args and is_described(f"git {name} {args[0]}"):
        name = f"{name} {args.pop(0)}"
    try:
        _subcommand(call, name, args)
    except Unclear as unclear:
        if name not in ("commit", "branch", "tag", "reflog"):
            raise
        if name != "reflog" and not _DESTRUCTIVE_OPTION.fullmatch(unclear.word):
            raise
        call.note(Risk.RISKY, reasons.DISCARDS_WORK, runs_code=True)
        call.screen(args)


def _is_in_project(call: Invocation, options: Sequence[str]) -> bool:
    try:
        folders = parse("git", options).values("-C")
    except Unclear:
        return False
    for folder in folders:
        call = replace(call, cwd=call.resolve(folder))
    return is_within(call.cwd, call.findings.places.top) and not _finds_other_repository(call)


def _finds_other_repository(call: Invocation) -> bool:
    """The one that git will find must be the project's, not one that the project holds."""
    places = call.findings.places
    for folder in map(str, (Path(call.cwd), *Path(call.cwd).parents)):
        if call.exists(f"{folder}/.git"):
            outside = not is_within(places.workspace, folder)
            return outside or folder == places.home != places.workspace
        if call.exists(f"{folder}/HEAD"):  # bare
            return True
    return False


def _subcommand(call: Invocation, name: str, args: list[str]) -> None:
    if _LOCAL.fullmatch(" ".join([name, *args])):
        option = args[0] if args[0] in ("-b", "-c", "--staged") else ""
        git_reads.check_undescribed(call, name, args)
        _local(call, f"git {name} {option}".strip())
        return
    if not is_described(f"git {name}"):
        git_reads.check_undescribed(call, name, args)
        _undescribed(call, name, args)
        return
    parsed = parse(f"git {name}", args)
    parsed.apply_options(call)
    if name.startswith("stash") and parsed.has("-u"):  # shows untracked files, such as .env
        raise Unclear("-u")
    if name == "mv":
        _local(call, "git mv")
        writers.move_files(call, parsed)
        return
    if name == "grep" and not parsed.has("-e"):
        parsed.take()
    git_reads.check_described(call, name, parsed)
    if name in ("push", "fetch", "pull", "ls-remote", "clone"):
        _transfer(call, name, parsed)
    elif name in ("branch", "tag", "remote", "config", "reflog", "symbolic-ref"):
        _listing(call, name, parsed)
    else:
        _on_files(call, name, parsed)


def _on_files(call: Invocation, name: str, parsed: Arguments) -> None:
    if name == "grep":
        _grep(call, parsed)
    elif name == "ls-files" and all(option == "-z" for option, _ in parsed.options):
        call.stdout.files = lambda: _tracked(call, parsed.operands)
    elif name in ("add", "commit"):
        _local(call, f"git {name}")
    elif name == "diff" and git_reads.compares_folders(call, parsed.operands):
        for operand in parsed.operands:
            call.read_tree(operand)
    lines = [value.rpartition(":")[2] for value in parsed.values("-L") if name != "blame"]
    for operand in parsed.operands + lines:
        _revision_or_path(call, name, operand)


def _tracked(call: Invocation, pathspecs: list[str]) -> list[str]:
    files = call.findings.disk.tracked(call.cwd, pathspecs)
    if files is None:
        raise Unclear(" ".join(call.args))
    return files


def _grep(call: Invocation, parsed: Arguments) -> None:
    """It opens the tracked files that its operands name, and an operand may be a revision."""
    paths = [word for word in parsed.operands if call.exists(word) or re.search(r"[*?\[:]", word)]
    call.open_all(call.cwd, _tracked(call, paths))


def _local(call: Invocation, grant: str) -> None:
    call.note(Risk.LOCAL, reasons.CHANGES_REPOSITORY, grant=grant, runs_code=True)


def _undescribed(call: Invocation, name: str, args: list[str]) -> None:
    if name not in _DISCARDS | _CHANGES:
        risk = Risk.RISKY if _OTHERS.fullmatch(name) else Risk.UNKNOWN  # it may be an alias
        call.note(risk, reasons.runs_unknown(f"git {name}"), runs_code=True)
    else:
        discards = name in _DISCARDS or any(map(_DESTRUCTIVE_OPTION.fullmatch, args))
        reason = reasons.DISCARDS_WORK if discards else reasons.CHANGES_REPOSITORY
        call.note(Risk.RISKY, reason, runs_code=True)
    call.screen(args)
    for word in args:
        runs = (name, word) in (("submodule", "foreach"), ("bisect", "run"))
        if runs or name == "filter-branch" or (name != "clean" and _RUNS_COMMANDS.fullmatch(word)):
            raise Unclear(word)


def _listing(call: Invocation, name: str, parsed: Arguments) -> None:
    """These list with no operand, and change something with one."""
    operands = parsed.operands
    if name in ("branch", "tag"):
        if operands and not parsed.has(_LISTS):
            _local(call, f"git {name}")
        return
    reads = {
        "remote": operands in ([], ["show"]) or (operands[0] == "get-url" and len(operands) == 2),
        "config": len(operands) == 1 and bool(_PUBLIC_SETTING.fullmatch(operands[0])),
        "symbolic-ref": len(operands) == 1,
        "reflog": operands[:1] in ([], ["show"], ["HEAD"]),
    }
    if not reads[name]:
        raise Unclear(" ".join([name, *operands]))
    for operand in operands:
        _revision_or_path(call, name, operand)


def _transfer(call: Invocation, name: str, parsed: Arguments) -> None:
    operands = parsed.operands
    remote = operands[0] if operands else "origin"
    if name == "push":
        call.note(Risk.RISKY, reasons.pushes(remote if operands else ""), runs_code=True)
    if "::" in remote or remote.startswith("file:"):
        raise Unclear(remote)
    if not (host := remote_host(remote)):
        call.look(remote)
    if host or name != "push":
        reason = reasons.contacts(host) if host else reasons.USES_NETWORK
        plain = name == "fetch" and not host and ":" not in "".join(operands)
        call.note(Risk.RISKY, reason, host=host, grant="git fetch" if plain else None)
    if name == "pull":
        call.note(Risk.RISKY, reasons.CHANGES_REPOSITORY, runs_code=True)
    if name == "clone":
        folder = operands[1] if operands[1:] else posixpath.basename(remote).removesuffix(".git")
        call.write(folder, folder=True)


def _revision_or_path(call: Invocation, name: str, operand: str) -> None:
    if re.match(r":(!|\^|\(exclude\))", operand):
        return
    if operand.startswith((":(", ":/")):
        raise Unclear(operand)
    if name in _NAMES_ONLY:
        call.look(operand)
        return
    call.read(operand, any_version=name in ("blame", "annotate"))
    if revision := FILE_IN_REVISION.fullmatch(operand):
        path, top = revision[2], call.findings.places.top
        call.read(path if path.startswith(("./", "../")) else f"{top}/{path}", any_version=True)
    if re.search(r"[*?\[]", operand) and is_secret_file(re.sub(r"[*\[\]]", "", operand)):
        raise Unclear(operand)
