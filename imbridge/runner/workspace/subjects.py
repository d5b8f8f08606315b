"""The subject of a commit that the bridge makes: what changed, in the repository's own style."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from approvals_cards import make_visible
from imbridge.runner.workspace.git import Git, shown
from imbridge.runner.workspace.settings import BRIDGE_EMAIL

_LOG_LENGTH = 30
_FEWEST_COMMITS = 3  # from which a habit can be told
_MOST_NAMES = 3
_LONGEST_DESCRIPTION = 56  # leaves room for a prefix
_VERBS = {"A": "Add", "D": "Remove", "R": "Rename"}
_TYPES = "build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test"
_CONVENTIONAL = re.compile(rf"({_TYPES})(\([^()]*\))?!?: ")
_TICKET = re.compile(r"(?P<before>\[?)(?P<key>[A-Z][A-Z0-9]+)-\d+(?P<after>\]?:? )")
_AREA = re.compile(r"[\w./-]+(, ?[\w./-]+)*: ")
_TYPE_OF_PATHS = {
    "test": re.compile(r"(^|/)(tests?|__tests__|spec)/|(^|/)test_|[._](test|spec)\."),
    "docs": re.compile(r"^docs?/|\.(md|rst|adoc)$"),
    "ci": re.compile(r"^\.(github/workflows/|gitlab-ci|circleci/|ci/)"),
}


@dataclass(frozen=True, slots=True)
class StagedFile:
    """One file of the commit."""

    status: str  # git's letter
    path: str
    renamed_from: str = ""


async def staged_files(git: Git) -> list[StagedFile]:
    options = ("--cached", "-z", "--name-status", "--find-renames", "--ignore-submodules=dirty")
    fields, files = iter(await git.fields("diff-index", *options, "HEAD")), []
    for status in fields:
        old = next(fields) if status.startswith("R") else ""
        files.append(StagedFile(status[0], next(fields), old))
    return files


async def recent_subjects(git: Git, commit: str) -> list[str]:
    options = (f"-{_LOG_LENGTH}", "-z", "--no-merges", "--no-show-signature", "--format=%ae %s")
    rows = (row.partition(" ") for row in await git.fields("log", *options, commit, "--"))
    return [
        subject
        for author, _, subject in rows
        if author != BRIDGE_EMAIL and not re.search(r'\[bot\]@| Revert "', f"{author} {subject}")
    ]


def describe(files: Sequence[StagedFile]) -> str:
    """For when the agent has proposed no subject."""
    statuses = {file.status for file in files}
    verb = _VERBS.get(statuses.pop(), "Update") if len(statuses) == 1 else "Update"
    names = [_name(file.path) for file in files]
    if verb == "Rename" and len(files) == 1:
        old, new = _name(files[0].renamed_from), names[0]
        named = f"Rename {old} to {new}" if old != new else f"Move {old}"
    else:
        named = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
        named = f"{verb} {named}"
    if len(set(names)) == len(files) <= _MOST_NAMES and len(named) <= _LONGEST_DESCRIPTION:
        return named
    counted = f"{verb} {len(files)} file{'s' * (len(files) > 1)}"
    folder = _name(_common_folder(files))
    placed = f"{counted} in {folder}"
    return placed if folder and len(placed) <= _LONGEST_DESCRIPTION else counted


def in_style(subject: str, log: Sequence[str], files: Sequence[StagedFile], context: str) -> str:
    """As most of `log` is written. A ticket's id is looked for in `context`."""

    def usually(test: Callable[[str], object]) -> bool:
        return len(log) >= _FEWEST_COMMITS and 2 * sum(map(bool, map(test, log))) > len(log)

    prefix, text = _split(subject)
    if usually(_CONVENTIONAL.match):
        if not _CONVENTIONAL.match(prefix):
            prefix, text = f"{_type(subject, files)}: ", subject
    elif usually(_TICKET.match):
        prefix = prefix or _ticket(log, context, subject)
    elif usually(_AREA.match) and files and not prefix:
        area = _name(_common_folder(files)) or _name(files[0].path).lstrip(".").partition(".")[0]
        prefix = f"{area}: " if area else ""
    if re.match(r"[A-Za-z][a-z]*( |$)", text):  # a word, and no name such as `API` or `getUser`
        if usually(lambda each: _split(each)[1][:1].islower()):
            text = text[0].lower() + text[1:]
        elif usually(lambda each: _split(each)[1][:1].isupper()):
            text = text[0].upper() + text[1:]
    return prefix + text.removesuffix(".") + "." * usually(lambda each: each.endswith("."))


def _split(subject: str) -> tuple[str, str]:
    found = _CONVENTIONAL.match(subject) or _TICKET.match(subject) or _AREA.match(subject)
    return (found[0], subject[found.end() :]) if found else ("", subject)


def _type(subject: str, files: Sequence[StagedFile]) -> str:
    for kind, pattern in _TYPE_OF_PATHS.items():
        if files and all(pattern.search(file.path) for file in files):
            return kind
    if re.search(r"(?i)\b(fix(es)?|bug)\b|修复", subject):
        return "fix"
    return "feat" if re.match(r"(?i)(add|support|implement)\b", subject) else "chore"


def _ticket(log: Sequence[str], context: str, subject: str) -> str:
    """Only of the projects that the log has, since `UTF-8` looks like a ticket too."""
    tickets = [*filter(None, map(_TICKET.match, log))]
    keys = "|".join({ticket["key"] for ticket in tickets})
    named = re.search(rf"(?i)\b({keys})-\d+", context)
    if not named or named[0].upper() in subject:
        return ""
    before, after = Counter((each["before"], each["after"]) for each in tickets).most_common()[0][0]
    return f"{before}{named[0].upper()}{after}"


def _common_folder(files: Sequence[StagedFile]) -> str:
    return posixpath.commonpath([posixpath.dirname(file.path) for file in files])


def _name(path: str) -> str:
    return " ".join(make_visible(shown([posixpath.basename(path)])[0]).split())
