"""Whether an owner's rule matches: exactly for allowing, generously for asking and denying."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from imbridge.ports.risk import UNRESOLVED, Assessment, Effect, Risk

if TYPE_CHECKING:
    from imbridge.config.model import Rule

_BETWEEN_WORDS = re.compile(r"""[\s;&|()<>`,=!\[\]]+""")
_QUOTING = re.compile(r"""\\\n|["'\\]""")


def allow_rule_matches(rule: "Rule", effect: Effect, assessment: Assessment) -> bool:
    """An allow rule covers an effect only if every key that it has matches that one effect."""
    if effect.risk >= Risk.UNKNOWN or (effect.guarded and not rule.path):
        return False
    matches = []
    if rule.command:
        matches.append(effect.argv[: len(rule.command)] == rule.command)
    if rule.tool:
        matches.append(_name_matches(assessment.tool, rule.tool))
    if rule.host:
        matches.append(effect.host is not None and _name_matches(effect.host, rule.host))
    if rule.path:
        pattern = _pattern(rule.path, assessment)
        matches.append(effect.path is not None and _within(effect.path, pattern))
    return bool(matches) and all(matches)


def strict_rule_matches(rule: "Rule", assessment: Assessment) -> bool:
    """An ask or deny rule applies if each key that it has may match some part of the call."""
    effects = assessment.effects
    if rule.tool and not _name_matches(assessment.tool, rule.tool):
        return False
    if rule.host and not any(_may_contact(effect, rule.host) for effect in effects):
        return False
    if rule.path:
        pattern = _pattern(rule.path, assessment).casefold()
        if not any(_may_touch(effect, pattern, assessment.workspace) for effect in effects):
            return False
    commands = {(id(e.argv), _is_opaque(e)): e for e in effects if e.argv}
    return not rule.command or any(
        _may_run(rule.command, e.argv, _is_opaque(e)) for e in commands.values()
    )


def may_escape(rule: "Rule", assessment: Assessment) -> bool:
    """Whether what is unknown about a command could hide a match that `catches` cannot see."""
    if rule.tool and not _name_matches(assessment.tool, rule.tool):
        return False
    if any(effect.obscure for effect in assessment.effects):
        return True
    commands = {id(e.argv): e.argv for e in assessment.effects if e.argv and rule.command}
    return any(
        _program(argv[0]) == _program(rule.command[0]) and any(UNRESOLVED in w for w in argv)
        for argv in commands.values()
        if argv[0] != "git" or set(argv[1:2]) <= {*rule.command[1:2], UNRESOLVED}
    )


def _is_opaque(effect: Effect) -> bool:
    """Git runs hooks, but not a commit message."""
    return effect.risk is Risk.UNKNOWN or (effect.runs_code and effect.argv[0] != "git")


def _name_matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name.casefold(), pattern.casefold())


def _may_contact(effect: Effect, pattern: str) -> bool:
    host = effect.host
    return host is not None and (UNRESOLVED in host or _name_matches(host, pattern.rstrip(".")))


def _pattern(written: str, assessment: Assessment) -> str:
    pattern = posixpath.normpath(posixpath.expanduser(written))
    return pattern.removeprefix(f"{assessment.workspace}/") if assessment.workspace else pattern


def _within(path: str, pattern: str) -> bool:
    """Whether the pattern names this path or a folder above it."""
    from wcmatch import glob

    if path.startswith("/") != pattern.startswith("/"):
        return False
    folder = pattern.removesuffix("/**")
    patterns = ["**"] if folder == "." else [folder, f"{folder}/**"]
    return path == folder or glob.globmatch(path, patterns, flags=glob.G | glob.D | glob.B)


def _may_touch(effect: Effect, pattern: str, workspace: str) -> bool:
    if effect.path is None:
        return False
    path = effect.path.casefold()
    anywhere = "/" not in pattern or pattern.startswith("**/")
    if effect.below is None:
        fixed = re.split(r"[*?\[{]", pattern)[0]
        if anywhere or path == "." or fixed.startswith(f"{path}/") or path.startswith(fixed):
            return True
    paths = [
        path,
        *(posixpath.normpath(f"{path}/{name.casefold()}") for name in effect.below or ()),
    ]
    if anywhere:
        return any(_within(p.lstrip("/"), f"**/{pattern}") for p in paths)
    if pattern.startswith("/"):
        # "/docs" is also how an ignore file names a folder at the project's top.
        whole = (posixpath.join(workspace.casefold(), p) for p in paths)
        return any(_within(p, pattern) for p in whole) or any(
            _within(p, pattern[1:]) for p in paths
        )
    return any(_within(p, pattern) for p in paths)


def _may_run(prefix: Sequence[str], argv: Sequence[str], opaque: bool) -> bool:
    """`opaque`: the program may run its own arguments, so the prefix can start anywhere in them."""
    if opaque:
        argv = _BETWEEN_WORDS.split(_QUOTING.sub("", " ".join(argv)))
    program, *wanted = prefix
    for index, word in enumerate(argv if opaque else argv[:1]):
        unknown = index == 0 and UNRESOLVED in word and not set(wanted).isdisjoint(argv)
        if unknown or _program(word) == _program(program):
            return _has_arguments(_program(program), wanted, argv[index + 1 :], opaque)
    return False


def _program(word: str) -> str:
    name = word.rpartition("/")[2].casefold()
    return name.rstrip("0123456789.") or name


def _has_arguments(program: str, wanted: Sequence[str], given: Sequence[str], opaque: bool) -> bool:
    """Flags count wherever they stand, and operands in their order with anything between."""
    flags, operands = _flags_and_operands(given)
    wanted_flags, wanted_operands = _flags_and_operands(wanted)
    by_subcommand = program == "git" and wanted_operands and not opaque
    if by_subcommand and not (operands and _same_operand(wanted_operands[0], operands[0])):
        return False
    if program == "git" and "push" in operands:
        return _may_push(wanted_flags, wanted_operands, flags, operands)
    rest = iter(operands)
    return all(_has_flag(flag, flags) for flag in wanted_flags) and all(
        any(_same_operand(operand, word) for word in rest) for operand in wanted_operands
    )


def _flags_and_operands(words: Sequence[str]) -> tuple[list[str], list[str]]:
    flags, operands = [], []
    for word in words:
        if word.startswith("--"):
            name, _, value = word.partition("=")
            flags += [name] if name != "--" else []
            operands += [value] if value else []
        elif word.startswith("-"):
            flags += [f"-{letter}" for letter in word[1:].casefold()]
        elif word:
            operands.append(word)
    return flags, operands


def _has_flag(wanted: str, flags: Sequence[str]) -> bool:
    """A long flag may be abbreviated or extended, and usually has its initial as a short form."""
    return any(
        wanted.startswith(flag)
        or flag.startswith(wanted)
        or wanted[1:3] == flag
        or flag[1:3] == wanted
        for flag in flags
    )


def _same_operand(wanted: str, word: str) -> bool:
    return UNRESOLVED in word or posixpath.normpath(word) == posixpath.normpath(wanted)


def _may_push(
    wanted_flags: list[str], wanted: list[str], flags: list[str], operands: list[str]
) -> bool:
    """What a push leaves unsaid comes from git's configuration, and so may be anything."""
    if wanted[:1] not in ([], ["push"]):
        return wanted[0] in operands
    given = operands[operands.index("push") + 1 :]
    flags = flags + ["--force"] * any(word.startswith("+") or UNRESOLVED in word for word in given)
    flags += ["--delete"] * any(word.startswith(":") for word in given)
    flags += ["--force", "--delete"] * ("--mirror" in flags)
    if not all(_has_flag(flag, flags) for flag in wanted_flags):
        return False
    if len(wanted) < 2 or not given or _has_flag("--repo", flags):
        return True
    by_address = any(":" in word or "/" in word for word in given[:1])
    if not by_address and not any(_same_operand(wanted[1], word) for word in given):
        # `git push main` names a branch, on whichever remote.
        return len(wanted) == 2 and _may_update(wanted[1], given[1:] or ["HEAD"], flags)
    after = given[given.index(wanted[1]) + 1 :] if wanted[1] in given else given[1:]
    return all(_may_update(branch, after or ["HEAD"], flags) for branch in wanted[2:])


def _may_update(branch: str, refspecs: list[str], flags: list[str]) -> bool:
    if any(_has_flag(flag, flags) for flag in ("--all", "--mirror", "--branches")):
        return True
    targets = map(_branch, refspecs)
    return any(
        target in ("", "HEAD", "@")
        or UNRESOLVED in target
        or fnmatchcase(_branch(branch), target)
        or fnmatchcase(target, _branch(branch))
        for target in targets
    )


def _branch(refspec: str) -> str:
    return refspec.rpartition(":")[2].lstrip("+").removeprefix("refs/").removeprefix("heads/")
