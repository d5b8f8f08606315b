"""find, whose arguments are an expression."""

import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from imbridge.policy import reasons
from imbridge.policy.access import everything
from imbridge.policy.programs import wrappers
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.shell.expansion import Matched
from imbridge.ports.risk import UNRESOLVED, Risk

_ARITY = {
    **dict.fromkeys(
        [
            "(",
            ")",
            "!",
            ",",
            "-not",
            "-a",
            "-and",
            "-o",
            "-or",
            "-print",
            "-print0",
            "-ls",
            "-prune",
            "-quit",
        ],
        0,
    ),
    **dict.fromkeys(
        ["-empty", "-readable", "-writable", "-executable", "-true", "-false", "-depth", "-xdev"], 0
    ),
    **dict.fromkeys(
        ["-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex", "-regextype"], 1
    ),
    **dict.fromkeys(
        [
            "-type",
            "-maxdepth",
            "-mindepth",
            "-size",
            "-perm",
            "-user",
            "-group",
            "-links",
            "-lname",
        ],
        1,
    ),
    **dict.fromkeys(
        ["-mtime", "-mmin", "-atime", "-amin", "-ctime", "-cmin", "-newermt", "-printf"], 1
    ),
    **dict.fromkeys(["-newer", "-samefile"], 1),
    "-delete": 0,
}
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_MOST_FILES = 5000

Term = tuple[str, ...]


def find(call: Invocation) -> None:
    args = call.args[call.args[:1] in (("-L",), ("-H",), ("-P",)) :]
    roots = list(takewhile(lambda word: not word.startswith("-") and word not in ("(", "!"), args))
    terms = list(_terms(args[len(roots) :]))
    roots = roots or ["."]
    for root in roots:
        call.look(root)
    for term in terms:
        if term[0] in ("-newer", "-samefile"):
            call.look(term[1])
        elif term[0] == "-delete":
            _delete(call, roots, terms)
        elif term[0] in _RUNS:
            _run(call, term, roots, terms)
    if call.args[:1] == ("-L",):
        raise Unclear("-L")
    if all(term[0] not in (*_RUNS, "-printf", "-ls") for term in terms):
        call.stdout.files = lambda: _found(call, roots, terms)


def _terms(args: Sequence[str]) -> Iterator[Term]:
    at = 0
    while at < len(args):
        if args[at] in _RUNS:
            ends = (
                i
                for i in range(at, len(args))
                if args[i] == ";" or args[i - 1 : i + 1] == ("{}", "+")
            )
            end = next(ends, len(args))
            term, at = tuple(args[at:end]), end + 1
        else:
            end = at + 1 + _ARITY.get(args[at], len(args))
            if end > len(args):
                raise Unclear(args[at])
            term, at = tuple(args[at:end]), end
        if any(isinstance(word, Matched) for word in term):
            raise Unclear(term[0])
        yield term


def _delete(call: Invocation, roots: list[str], terms: list[Term]) -> None:
    narrowed = any(term[0] in ("-name", "-iname", "-path", "-regex") for term in terms)
    for root in roots:
        if narrowed:
            name = call.survey.places.name(call.resolve(root))
            call.note(Risk.UNKNOWN, reasons.deletes(f"{name}/…"), path=name, below=None)
        else:
            call.delete(root, recursive=True)


def _run(call: Invocation, term: Term, roots: list[str], terms: list[Term]) -> None:
    inner = term[1:]
    if inner[:1] == ("rm",):
        _delete(call, roots, terms)
    try:
        if term[0] != "-exec" or inner[-1:] != ("{}",) or "{}" in " ".join(inner[:-1]):
            raise Unclear(term[0])
        if not inner[:-1] or inner[0] not in wrappers.READERS:
            raise Unclear(term[0])
        wrappers.run_on_files(call, inner[:-1], _found(call, roots, terms[: terms.index(term)]))
    except Unclear:
        call.not_understood(reasons.unclear_use("find", " ".join(term)))
        call.launch([word.replace("{}", UNRESOLVED) for word in inner])
        for root in roots:
            if call.is_folder(root) and call.resolve(root) != call.survey.places.workspace:
                call.below(call.resolve(root))


def _found(call: Invocation, roots: list[str], terms: list[Term]) -> list[str]:
    """All that find may print, and perhaps more: tests that are not modelled count as true."""
    tests = list(takewhile(lambda term: term[0] not in ("-print", "-print0"), terms))
    if any(term[0] in ("-o", "-or", ",", "(") for term in terms):
        tests = []
    only_files = (("-type", "f"), False) in _negations(tests)
    found = []
    for root in roots:
        real = call.resolve(root)
        found += [root] if _passes(root, tests) else []
        if call.survey.places.name(real).startswith("/"):
            call.below(real)
            continue
        for entry in call.survey.disk.walk(real, everything):
            path = posixpath.join(root, entry.name)
            skipped = (entry.is_link or entry.is_folder) and only_files
            if not skipped and _passes(path, tests):
                found.append(path)
    if len(found) > _MOST_FILES:
        raise Unclear(" ".join(roots))
    return found


def _negations(tests: list[Term]) -> Iterator[tuple[Term, bool]]:
    negated = False
    for term in tests:
        if term[0] in ("!", "-not"):
            negated = not negated
        else:
            yield term, negated
            negated = False


def _passes(path: str, tests: list[Term]) -> bool:
    name = posixpath.basename(path.rstrip("/"))
    for (test, *values), negated in _negations(tests):
        if test not in ("-name", "-path") or any(c in values[0] for c in "[\\?"):
            continue
        if fnmatchcase(name if test == "-name" else path, values[0]) == negated:
            return False
    return True
