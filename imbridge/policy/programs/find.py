"""find, whose arguments are an expression."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from imbridge.policy import reasons
from imbridge.policy.effects import everything
from imbridge.policy.programs import wrappers
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.shell.expansion import Matched
from imbridge.ports.risk import UNRESOLVED, Risk

_WITHOUT_VALUE = """
    ( ) ! -not -a -and -o -or -print -print0 -ls -prune -quit -delete -empty -readable -writable
    -executable -true -false -depth -xdev -mount -nouser -nogroup -daystart -noleaf
"""
_WITH_VALUE = """
    -name -iname -path -ipath -wholename -regex -iregex -regextype -type -maxdepth -mindepth -size
    -perm -user -group -links -lname -mtime -mmin -atime -amin -ctime -cmin -newermt -printf -newer
    -samefile -anewer -cnewer -xtype -iwholename -ilname -inum -uid -gid -fstype
"""
_ARITY = dict.fromkeys(_WITHOUT_VALUE.split(), 0) | dict.fromkeys(_WITH_VALUE.split(), 1)
_PRINTS = ("-print", "-print0")
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")

Term = tuple[str, ...]


def find(call: Invocation) -> None:
    args = call.args[call.args[:1] in (("-L",), ("-H",), ("-P",)) :]
    roots = list(takewhile(lambda word: not word.startswith("-") and word not in ("(", "!"), args))
    terms = list(_terms(args[len(roots) :]))
    roots = roots or ["."]
    for root in roots:
        call.look(root)
    for term in terms:
        if term[0] in ("-newer", "-anewer", "-cnewer", "-samefile"):
            call.look(term[1])
        elif term[0] == "-delete":
            _delete(call, roots, terms)
        elif term[0] in _RUNS:
            _run(call, term, roots, terms)
    if call.args[:1] == ("-L",):
        raise Unclear("-L")
    if all(term[0] not in (*_RUNS, "-printf", "-ls") for term in terms):
        if all(term[0] not in _PRINTS for term in terms):
            terms = [("(",), *terms, (")",), ("-print",)]
        call.stdout.text = " ".join(filter(call.is_vital, roots)) if _takes_all(terms) else None
        call.stdout.files = lambda: _found(call, roots, terms, _PRINTS)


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


def _takes_all(terms: list[Term]) -> bool:
    names = ("-name", "-iname", "-path", "-regex")
    return not any(term[0] in names and term[1] != "*" for term in terms)


def _delete(call: Invocation, roots: list[str], terms: list[Term]) -> None:
    for root in roots:
        if _takes_all(terms):
            call.alter(root, reasons.deletes_below, recursive=True, follows=False)
        name = call.findings.places.name(call.resolve(root))
        call.note(Risk.UNKNOWN, reasons.deletes_below(name), path=name, below=None)


def _run(call: Invocation, term: Term, roots: list[str], terms: list[Term]) -> None:
    inner = term[1:]
    if inner[:1] == ("rm",):
        _delete(call, roots, terms)
    try:
        if term[0] != "-exec" or inner[-1:] != ("{}",) or "{}" in " ".join(inner[:-1]):
            raise Unclear(term[0])
        if not inner[:-1] or not wrappers.READERS.fullmatch(inner[0]):
            raise Unclear(term[0])
        wrappers.run_on_files(call, inner[:-1], _found(call, roots, terms, _RUNS))
    except Unclear:
        call.not_understood(reasons.runs_on_unseen(" ".join(inner[:1])))
        call.launch([word.replace("{}", UNRESOLVED) for word in inner])
        for root in roots:
            if call.is_folder(root) and call.resolve(root) != call.findings.places.workspace:
                call.below(call.resolve(root))


def _found(call: Invocation, roots: list[str], terms: list[Term], actions: Term) -> list[str]:
    """All the paths that may get as far as one of `actions`, and perhaps more."""
    found = []
    for root in roots:
        real = call.resolve(root)
        candidates = [(root, "")]
        if call.findings.places.name(real).startswith("/"):
            call.below(real)
        else:
            for entry in call.findings.disk.walk(real, everything):
                kind = "l" if entry.is_link else "d" if entry.is_folder else "f"
                candidates.append((posixpath.join(root, entry.name), kind))
        found += [path for path, kind in candidates if _reaches(path, kind, terms, actions)]
    return found


def _reaches(path: str, kind: str, terms: list[Term], actions: Term) -> bool:
    """Follows the expression from left to right, with every result that is still possible."""
    entered, results = True, {True}  # the open group, and its current run of ands
    succeeded = negated = False  # whether an earlier alternative of the group may have
    outer = []
    for test, *values in terms:
        reached = entered and True in results
        if test in ("!", "-not"):
            negated = not negated
        elif test in ("-o", "-or"):
            succeeded |= True in results
            entered, results = entered and False in results, {True}
        elif test == "(":
            outer.append((entered, results, succeeded, negated))
            entered, results, succeeded, negated = reached, {True}, False, False
        elif test in actions and reached:
            return True
        elif test not in ("-a", "-and"):
            if test == ")" and outer:
                outcomes = (results if entered else set()) | ({True} if succeeded else set())
                entered, results, succeeded, negated = outer.pop()
            else:
                outcomes = _outcomes(path, kind, test, values)
            outcomes = {outcome != negated for outcome in outcomes}
            results, negated = (results - {True}) | (outcomes if True in results else set()), False
    return False


def _outcomes(path: str, kind: str, test: str, values: list[str]) -> set[bool]:
    if test == "-type" and kind and values[0] in ("f", "d", "l"):
        return {kind == values[0]} | ({False} if kind == "f" else set())  # it may be a socket
    if test not in ("-name", "-iname", "-path") or re.search(r"[\[\\?]|[^ -~]", values[0] + path):
        return {True, False}
    name = path if test == "-path" else posixpath.basename(path.rstrip("/"))
    pattern = values[0]
    if test == "-iname":
        name, pattern = name.lower(), pattern.lower()
    return {fnmatchcase(name, pattern)}
