"""Tell a task's own changes from what it only took in: the owner's work, and upstream's.

The task's changes are the difference from a base. At first that is the commit which the copy
started from. After a rebase, a merge or a checkout no commit may hold just the rest, so one
is made.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from imbridge.runner.workspace.changes import (
    ABSENT,
    TreeEntry,
    differences,
    merge_entries,
    set_entries,
)
from imbridge.runner.workspace.files import discard
from imbridge.runner.workspace.git import CopyGit, commit_id, terminated
from imbridge.runner.workspace.manifest import RepositoryState
from imbridge.runner.workspace.snapshot import commit_as_bridge

_MADE_HERE = re.compile(
    r"(?m)^(\w+) (?:(?:commit|revert|am|cherry-pick)\b(?!.*: fast-forward$)"
    r"|.*\((?:pick|reword|edit|squash|fixup|continue|merge)\): |.*: Merge made by)"
)
_MESSAGE = "What a task built on\n\nIts own changes are the difference from this commit."
_SAME_EACH_TIME = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "@0 +0000")
_SIDES = ("ours", "old", "theirs")


@dataclass(frozen=True, slots=True)
class OwnWork:
    """The commits that are a task's own, and their base."""

    base: str
    commits: tuple[str, ...]  # those that the task made
    built_on: tuple[str, ...]  # the newest of the others; `base` is one, or is made from them

    @property
    def base_is_made(self) -> bool:
        return self.base not in self.built_on


def not_the_tasks(part: RepositoryState) -> bytes:
    """For `--stdin`, since a repository can have more branches than a command has arguments."""
    known = (part.source, part.base, *part.inherited, "FETCH_HEAD")
    return terminated((f"^{commit}" for commit in known if commit), "\n")


async def find_own_work(
    git: CopyGit, part: RepositoryState, heads: Sequence[str], tree: str
) -> OwnWork:
    """`tree` is the task's result, and `heads` the commits that it stands on."""
    if [*heads] == [part.source]:
        return OwnWork(part.source, (), (part.source,))
    listing = await git.text(
        *("rev-list", "--ignore-missing", "--boundary", *heads, "--stdin"),
        *("--not", "--remotes", "--tags"),
        stdin=not_the_tasks(part),
    )
    own = {commit_id(line) for line in listing.split() if not line.startswith("-")}
    if len(heads) == 1 and {*listing.split()} - own == {f"-{part.source}"}:
        return OwnWork(part.source, tuple(sorted(own)), (part.source,))
    history = await _History.read(git, part, heads, own)
    tips = (await git.text("merge-base", "--independent", *history.others)).split()
    tips = sorted(map(commit_id, tips), key=lambda tip: (tip != part.source, tip))
    base = await _Base(git).build(part.source, tips, history.on_top, tree)
    return OwnWork(base, history.own, tuple(tips))


@dataclass(frozen=True, slots=True)
class _History:
    own: tuple[str, ...]
    others: tuple[str, ...]  # where the history without any of the task's commits begins
    on_top: tuple[str, ...]  # other people's commits on work that the task pushed, oldest first

    @classmethod
    async def read(
        cls, git: CopyGit, part: RepositoryState, heads: Sequence[str], unpublished: set[str]
    ) -> "_History":
        """A commit that the task has pushed, or that the owner has merged, is still the task's."""
        reflog = await git.find("reflog", "show", "--format=%H %gs", "HEAD", "--") or ""
        made = unpublished | {*_MADE_HERE.findall(reflog)}
        if part.tip and part.base:
            made.update((await git.find("rev-list", part.tip, f"^{part.base}") or "").split())
        order = ("--parents", "--topo-order", "--reverse")
        listing = await git.text("rev-list", *order, *heads, f"^{part.source}")
        after: dict[str, list[str]] = {}  # the task's commits, and all that follow one
        for commit, *parents in map(str.split, listing.splitlines()):
            if commit in made or any(parent in after for parent in parents):
                after[commit_id(commit)] = parents
        reached = {*heads, *(parent for parents in after.values() for parent in parents)}
        return cls(
            tuple(commit for commit in after if commit in made),
            tuple(sorted(reached - after.keys())) or (part.source,),
            tuple(c for c, parents in after.items() if c not in made and len(parents) == 1),
        )


class _Base:
    """Merges file by file, so that no driver runs and no conflict stops it."""

    def __init__(self, git: CopyGit) -> None:
        self._git = git.with_env(GIT_INDEX_FILE=str(git.scratch("index")))
        self._tree = ""

    async def build(self, source: str, tips: list[str], on_top: Sequence[str], result: str) -> str:
        git = self._git
        self._tree = first = tips[0]
        for number, tip in enumerate(tips[1:], 1):
            await self._set(await self._merged(await self._fork(tip, tips[:number]), tip))
        for commit in on_top:
            await self._set(await self._merged(f"{commit}^", commit))
        if (fork := await self._fork(source, tips)) != source:
            await self._set(await self._replayed(fork, source, result))
        if self._tree == first and len(tips) == 1:
            return first
        stable = git.with_env(**_SAME_EACH_TIME)
        tree = f"{self._tree}^{{tree}}"
        return commit_id(await commit_as_bridge(stable, tree, [*tips, source], _MESSAGE))

    async def _fork(self, commit: str, others: Sequence[str]) -> str:
        return commit_id(await self._git.find("merge-base", commit, *others))

    async def _merged(self, old: str, new: str, *, new_wins: bool = False) -> dict[str, TreeEntry]:
        """The entries that take the step from `old` to `new`."""
        step = await differences(self._git, old, new)
        moved = await differences(self._git, old, self._tree) if step else {}
        entries = {}
        for path, (before, after) in step.items():
            now = moved[path][1] if path in moved else before
            ours, theirs = (after, now) if new_wins else (now, after)
            merged = await merge_entries(partial(_merge_text, self._git), ours, before, theirs)
            if (entry := merged or ours) != now:
                entries[path] = entry
        return entries

    async def _replayed(self, fork: str, source: str, result: str) -> dict[str, TreeEntry]:
        """The owner's changes that are in the result, although their commit is not.

        A rebase or a squash keeps them, and a checkout of another branch does not. For each file,
        the version that is closer to the result is taken for the one that the task worked on.
        """
        owners = await self._merged(fork, source, new_wins=True)
        changed = await differences(self._git, self._tree, result) if owners else {}
        entries = {}
        for path in owners.keys() & changed.keys():
            (without, actual), with_it = changed[path], owners[path]
            if actual == with_it or (
                ABSENT not in (actual.mode, with_it.mode)
                and await self._distance(with_it, actual) < await self._distance(without, actual)
            ):
                entries[path] = with_it
        return entries

    async def _distance(self, one: TreeEntry, other: TreeEntry) -> float:
        git = self._git
        start = await git.text("hash-object", "-w", "--stdin") if one.mode == ABSENT else one.oid
        counts = (await git.text("diff", "--numstat", "--no-textconv", start, other.oid)).split()
        return float("inf") if "-" in counts[:2] else sum(map(int, counts[:2]))

    async def _set(self, entries: dict[str, TreeEntry]) -> None:
        if entries:
            git = self._git
            discard(git.root, f".git/{git.scratch('index').name}.lock")  # if the last was stopped
            await git.run("read-tree", self._tree)
            await set_entries(git, dict(sorted(entries.items(), key=lambda e: e[1].mode)))
            self._tree = commit_id(await git.text("write-tree"))


async def _merge_text(git: CopyGit, *blobs: str) -> str | None:
    try:
        sides = zip(_SIDES, blobs, strict=True)
        files = [str(await git.save(side, "cat-file", "blob", blob)) for side, blob in sides]
        into_file = replace(git, output=git.scratch("merged"))
        if (await into_file.attempt("merge-file", "--stdout", "--ours", *files)).status:
            return None
        return await git.text("hash-object", "-w", "--no-filters", str(into_file.output))
    finally:
        for name in (*_SIDES, "merged"):
            discard(git.root, f".git/{git.scratch(name).name}")
