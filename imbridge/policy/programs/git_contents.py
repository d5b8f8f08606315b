"""Which secret files a git command would print, although it names none.

Only git's plumbing is asked, and never about the working tree: that would run filters.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from imbridge.policy import reasons
from imbridge.policy.programs.git_objects import Named
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import Arguments, usage_of
from imbridge.policy.secret_files import (
    LARGEST_HARMLESS,
    is_harmless,
    is_secret_file,
    may_be_harmless,
)
from imbridge.ports.risk import Risk

Version = tuple[str, str]
"""A path from the repository's top, and a blob's hash; for the file on the disk, no hash."""

_COMPARING = ("diff", "diff-index", "diff-files", "status", "commit")
_WALKING = ("log", "whatchanged", "rev-list", "shortlog", "reflog", "stash list", "range-diff")
_SHOWING = ("show", "stash show", "diff-tree")
_PRINT_UNLESS_TOLD = ("diff", "show", "stash show")
_NAMES_ONLY = """--stat --numstat --shortstat --dirstat --summary --compact-summary --name-only
    --name-status --raw -s --no-patch --quiet"""
# Any other option of `git diff` prints lines, or tells of them as `-G` does.
_PRINT_NOTHING = f"""{_NAMES_ONLY} --cached --staged --color --no-color --no-ext-diff --no-textconv
    --no-renames --find-renames -M -r -z -R -b -w --root --no-commit-id --diff-filter --abbrev
    --relative --exit-code --merge-base --ignore-all-space --ignore-submodules --stat-width"""
_LOGS_THAT_PRINT = "-c --cc -L --diff-merges"
# With any other, a log may go past its count or take other roads.
_PLAIN_LOG = f"""{_NAMES_ONLY} -p -u --patch -U --unified -w -n --max-count --oneline --format
    --date --pretty --decorate --no-decorate --abbrev-commit --color --no-color --no-ext-diff
    --word-diff"""
_ANY_COMMIT = "--all --branches --tags --remotes -g --walk-reflogs --not --boundary"
_RAW = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames")
_EVERY_FILE = [":/"]
_LARGEST_COMPARED = 2_000_000


def prints_lines(name: str, parsed: Arguments) -> bool:
    if name in ("status", "commit"):
        return parsed.has("-v --verbose") and (name == "status" or parsed.has("--dry-run"))
    if name not in (*_COMPARING, *_WALKING, *_SHOWING):
        return name in ("grep", "blame", "annotate")
    printing = usage_of("git diff").options.keys() - set(_PRINT_NOTHING.split())
    if parsed.has(" ".join(printing)) or (name != "shortlog" and parsed.has(_LOGS_THAT_PRINT)):
        return True
    return name == "range-diff" or (name in _PRINT_UNLESS_TOLD and not parsed.has(_NAMES_ONLY))


class Contents:
    """Finds the secret files that a git command would print."""

    def __init__(self, call: Invocation, top: str, named: Named) -> None:
        self._call = call
        self._top = top
        self._named = named
        # With `--literal-pathspecs`, what looks like an exclusion is none.
        literal = "--literal-pathspecs" in call.args
        self._pathspecs = named.pathspecs if named.pathspecs and not literal else _EVERY_FILE

    def guard(self, name: str, parsed: Arguments) -> None:
        call, named = self._call, self._named
        if named.nameless and not (name == "cat-file" and parsed.has("-e -s -t")):
            call.note(Risk.RISKY, reasons.PRINTS_NAMELESS, guarded=True)
        if not prints_lines(name, parsed) or name in ("blame", "annotate"):
            return
        submodules = parsed.values("--submodule") or [self._setting("diff.submodule")]
        if "diff" in submodules or len(parsed.values("-C --find-copies")) > 1:
            raise Unclear("--submodule=diff" if "diff" in submodules else "-C")
        if named.trees and name != "show":  # the names below it lack their folder
            raise Unclear(named.trees[0])
        if parsed.has("--follow --full-diff -L") or (name == "log" and self._setting("log.follow")):
            self._pathspecs = _EVERY_FILE
        earlier = (
            e for e in call.findings.effects if e.risk > Risk.EDIT and e.argv[:1] == ("git",)
        )
        changes = {effect.grant for effect in earlier}
        if changes - {"git add", "git mv"} or parsed.has("--merge-base"):
            self.guard_everything()
            return
        if changes:
            self._guard([*self._untracked(), *self._unstaged()])
        self._guard(self._printed(name, parsed))

    def guard_everything(self) -> None:
        """For when the repository will have changed, or the command is not read in detail."""
        self._pathspecs = _EVERY_FILE
        self._guard(self._untracked())
        self._guard((path, blob) for path, oid, _ in self._index() for blob in (oid, ""))
        self._guard(self._in_history("--all", "--reflog", "HEAD", *self._named.commits))

    def _printed(self, name: str, parsed: Arguments) -> Iterable[Version]:
        named = self._named
        if name == "grep":
            staged = [each[:2] for each in self._index()] if parsed.has("--cached") else []
            return [*staged, *(v for c in named.commits for v in self._between(self._nothing(), c))]
        if (named.files or named.trees) and not named.revisions and name in ("diff", "show"):
            return ()
        if name in _COMPARING or (name == "diff-tree" and len(self._sides()) > 1):
            return self._compared(name, parsed)
        if name.startswith("stash"):
            stashes = self._call.git("rev-list", "--walk-reflogs", "refs/stash", "--") or ""
            self._pathspecs = _EVERY_FILE
            return self._in_history("--no-walk", "refs/stash", *stashes.split(), *named.commits)
        if parsed.has(_ANY_COMMIT) or name in ("reflog", "range-diff"):
            return self._in_history("--all", "--reflog", "HEAD", *named.commits)
        revisions = named.revisions or ["HEAD"]
        counts = [*parsed.counts, *parsed.values("-n --max-count")]
        is_plain = all(option in _PLAIN_LOG.split() for option, _ in parsed.options)
        if name == "diff-tree" or (name == "show" and is_plain and not counts):
            return self._in_history("--no-walk", *revisions)
        is_narrowed_alike = self._pathspecs == (named.pathspecs or _EVERY_FILE)
        if is_plain and is_narrowed_alike and len(counts) == 1 and counts[0].isdecimal():
            return self._in_history(f"--max-count={counts[0]}", *revisions, counted=True)
        return self._in_history(*revisions)

    def _compared(self, name: str, parsed: Arguments) -> Iterator[Version]:
        sides = self._sides()
        for old, new in pairwise(sides):
            yield from self._between(old, new)
        if len(sides) > 1:
            return
        is_staged = parsed.has("--cached --staged")
        if sides or is_staged or name in ("status", "commit"):
            head = self._call.git("rev-parse", "--verify", "--quiet", "HEAD") or self._nothing()
            yield from _versions(self._ask("diff-index", "--cached", *_RAW, *sides or head.split()))
        if not is_staged:
            yield from self._unstaged()

    def _untracked(self) -> list[Version]:
        listing = self._ask("ls-files", "-z", "--others", "--exclude-standard", "--full-name")
        return [(path, "") for path in listing.split("\0")]

    def _unstaged(self) -> Iterator[Version]:
        for path, oid, is_watched in self._index():
            if is_watched and not self._is_on_disk(path, oid):
                yield from ((path, oid), (path, ""))

    def _sides(self) -> list[str]:
        """With the merge base of `a...b`, and the parents of `a^!`."""
        revisions = self._named.revisions
        listed = self._call.git("rev-parse", *revisions, "--") if revisions else ""
        return re.findall(r"[0-9a-f]{40,}", listed or "") or self._named.commits

    def _between(self, old: str, new: str) -> Iterator[Version]:
        return _versions(self._ask("diff-tree", *_RAW, old, new))

    def _in_history(self, *selection: str, counted: bool = False) -> Iterator[Version]:
        """Pathspecs make git pass over commits, so they choose only where a count needs that."""
        pathspecs = self._pathspecs if counted and self._named.pathspecs else ()
        commits = self._call.git("rev-list", "--ignore-missing", *selection, "--", *pathspecs)
        if commits is None:
            raise Unclear(" ".join(self._call.args))
        options = ("--stdin", "-m", "--root", "--no-commit-id", *_RAW)
        return _versions(self._ask("diff-tree", *options, stdin=commits) if commits else "")

    def _index(self) -> Iterator[tuple[str, str, bool]]:
        """Its secret files, each with its hash and whether git compares it with the disk."""
        listing = self._ask("ls-files", "-z", "--stage", "-v", "--full-name")
        for flag, oid, path in re.findall(r"(.) 100\d+ (\w+) \d\t([^\0]+)\0", listing):
            if is_secret_file(path):
                yield path, oid, flag in "HM"

    def _is_on_disk(self, path: str, oid: str) -> bool:
        content = self._call.findings.disk.content(f"{self._top}/{path}", _LARGEST_COMPARED)
        if content is None or f"{self._top}/{path}" in self._call.findings.subjects:
            return False
        digest = hashlib.sha1 if len(oid) == 40 else hashlib.sha256
        return digest(b"blob %d\0%b" % (len(content), content)).hexdigest() == oid

    def _nothing(self) -> str:
        return (self._call.git("hash-object", "-t", "tree", "--stdin") or "").strip()

    def _guard(self, versions: Iterable[Version]) -> None:
        for path, oid in dict.fromkeys(versions):
            if is_secret_file(path) and not (
                may_be_harmless(path) and self._is_harmless(path, oid)
            ):
                self._call.guard(reasons.prints_secret, f"{self._top}/{path}")

    def _is_harmless(self, path: str, oid: str) -> bool:
        if not oid:
            return self._call.holds_no_secret(f"{self._top}/{path}")
        size = self._call.git("cat-file", "-s", oid)
        text = size and int(size) <= LARGEST_HARMLESS and self._call.git("cat-file", "blob", oid)
        return isinstance(text, str) and is_harmless(text)

    def _setting(self, key: str) -> str:
        return self._call.findings.git_code(self._top).setting(key)

    def _ask(self, *arguments: str, stdin: str = "") -> str:
        answer = self._call.git(*arguments, "--", *self._pathspecs, stdin=stdin)
        if answer is None:
            raise Unclear(" ".join(self._call.args))
        return answer


def _versions(raw: str) -> Iterator[Version]:
    fields: Sequence[str] = raw.split("\0")
    for change, path in zip(fields[::2], fields[1::2], strict=False):
        modes, oids = change.lstrip(":").split()[:2], change.split()[2:4]
        yield from ((path, oid) for mode, oid in zip(modes, oids, strict=True) if mode[:3] == "100")
