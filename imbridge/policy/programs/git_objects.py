"""The commits and files that a git command names, and whether they are the task's to see."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from imbridge.policy import reasons
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.ports.risk import Risk

FILE_IN_REVISION = re.compile(r"(:\d|(?>(?:[^:{]|\{[^}]*\})*)):(.+)", re.DOTALL)

_TASK_REFS = ("refs/heads/imbridge/", "refs/imbridge/")
_MOST_NAMES = 100


@dataclass(slots=True)
class Named:
    """The revisions and paths in a git command's arguments."""

    revisions: list[str] = field(default_factory=list)  # commits and ranges, as they are written
    commits: list[str] = field(default_factory=list)  # all that any operand names, by hash
    trees: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # as REVISION:PATH
    nameless: list[str] = field(default_factory=list)  # files of which the path is unknown
    pathspecs: list[str] = field(default_factory=list)


def named_by(call: Invocation, operands: Sequence[str], paths: Sequence[str] = ()) -> Named:
    """`operands` are revisions and then paths, and `paths` follow a `--`."""
    names = {name: None for operand in operands for name in _names_in(operand)}
    found = _look_up(call, list(names))
    named = Named(commits=[oid for oid, kind in found.values() if kind == "commit"])
    for at, operand in enumerate(operands):
        kind = found.get(operand, ("", ""))[1]
        file, ends = FILE_IN_REVISION.fullmatch(operand), _ends(operand)
        if kind == "blob":
            in_commit = file and found.get(file[1], ("", "commit"))[1] == "commit"
            (named.files if in_commit else named.nameless).append(operand)
        elif kind == "tree":
            named.trees.append(operand)
        elif kind or (ends and all(end in found for end in ends)):
            named.revisions.append(operand)
            named.trees += [end for end in ends if end in found and found[end][1] == "tree"]
            named.nameless += [end for end in ends if end in found and found[end][1] == "blob"]
        else:
            named.pathspecs += operands[at:]
            break
    named.pathspecs += paths
    return named


def _ends(operand: str) -> list[str]:
    bare = re.sub(r"\A\^|\^([!@]|-\d*)\Z", "", operand)
    return [end for end in re.split(r"\.\.\.?", bare, maxsplit=1) if end]


def _names_in(operand: str) -> list[str]:
    if "\n" in operand and re.search(r"[{:]", operand):
        raise Unclear(operand)
    ends = _ends(operand)
    files = filter(None, map(FILE_IN_REVISION.fullmatch, (operand, *ends)))
    names = (operand, *ends, *(file[1] for file in files))
    commits = (name.removesuffix("^{tree}").removesuffix(":") for name in names)
    return [name for name in (*names, *commits) if name and "\n" not in name]


def _look_up(call: Invocation, names: list[str]) -> dict[str, tuple[str, str]]:
    """The hash and the type of each that exists, with tags followed."""
    if not names:
        return {}
    lines = "".join(f"{n}\n" if FILE_IN_REVISION.fullmatch(n) else f"{n}^{{}}\n" for n in names)
    answer = call.git("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=lines)
    if answer is None:  # one such as `@{upstream}` can make git give up
        if len(names) > _MOST_NAMES:
            raise Unclear(names[0])
        each = (_look_up(call, [name]) for name in names if len(names) > 1)
        return {name: entry for one in each for name, entry in one.items()}
    found = {}
    for name, line in zip(names, answer.split("\n"), strict=False):
        oid, _, kind = line.rpartition(" ")
        if kind == "ambiguous":
            raise Unclear(name)
        if kind != "missing":
            found[name] = (oid, kind)
    return found


def guard_other_tasks(call: Invocation, commits: Sequence[str], *, every_branch: bool) -> None:
    """Another task may have been a direct message. A commit is this one's if its refs reach it."""
    if not (commits or every_branch):
        return
    own = ["HEAD", "FETCH_HEAD", "MERGE_HEAD"]
    others: list[str] = []
    for line in (call.git("for-each-ref", "--format=%(objectname) %(refname)") or "").split("\n"):
        oid, _, ref = line.partition(" ")
        # A copy has no ref of another task, though it may have the objects.
        is_others = ref.startswith(_TASK_REFS) and not call.findings.scope.copy
        (others if is_others else own).append(oid)
    wanted = [*commits, *others * every_branch]
    if wanted and _reach_further(call, wanted, own):
        for log in ("HEAD", "refs/stash"):
            own += (call.git("rev-list", "--walk-reflogs", log, "--") or "").split()
        if _reach_further(call, wanted, own):
            call.note(Risk.RISKY, reasons.SHOWS_OTHER_TASKS, guarded=True)


def _reach_further(call: Invocation, commits: list[str], own: list[str]) -> bool:
    lines = "".join(f"{line}\n" for line in (*commits, *(f"^{tip}" for tip in own if tip)))
    return call.git("rev-list", "-1", "--ignore-missing", "--stdin", stdin=lines) != ""
