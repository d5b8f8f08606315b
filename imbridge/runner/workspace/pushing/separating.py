"""Take the owner's uncommitted work and unpushed commits out of a task's history."""

from collections.abc import Sequence
from dataclasses import dataclass

from imbridge.runner.workspace.changes import ABSENT, differences
from imbridge.runner.workspace.own_work import OwnWork
from imbridge.runner.workspace.pushing.history import check_count, commits_in, is_ancestor
from imbridge.runner.workspace.pushing.replaying import Applied, Commit, Replayer


@dataclass(frozen=True, slots=True)
class Work:
    """What a task has delivered."""

    tip: str
    source: str  # the owner's folder, as the copy last took it in
    own: OwnWork


@dataclass(frozen=True, slots=True)
class Separated:
    """A task's work on top of published commits alone."""

    commit: str
    left_out: bool = False  # the task's history had unpublished work of the owner's
    mixed: frozenset[str] = frozenset()  # files in which some of that remains
    squashed: bool = False
    lost_signatures: bool = False


async def separate(replayer: Replayer, work: Work, fork: str, public: Sequence[str]) -> Separated:
    """`public` has the remote's commits, and `fork` is the newest of them that the work has."""
    git, own = replayer.git, {*work.own.commits}
    # A base that the bridge made is in no history, but what it was made from may be in the files.
    base = f"{work.own.base}^@" if work.own.base_is_made else work.own.base
    if own.issuperset(await commits_in(git, [work.tip, base], public)):
        return Separated(work.tip)
    ids = [commit for commit in await commits_in(git, [work.tip], [fork]) if commit in own]
    check_count(len(ids))
    commits = [await replayer.read(commit) for commit in ids]
    return await _Separation(replayer, work, fork).build(commits, public)


class _Separation:
    def __init__(self, replayer: Replayer, work: Work, fork: str) -> None:
        self._replayer, self._git = replayer, replayer.git
        self._work, self._fork = work, fork
        self._owners_paths: set[str] = set()
        self._owners_blobs: set[str] = set()

    async def build(self, commits: list[Commit], public: Sequence[str]) -> Separated:
        replayer, work, fork = self._replayer, self._work, self._fork
        owners = await differences(self._git, fork, work.own.base)
        empty = await self._git.text("hash-object", "--stdin")
        self._owners_paths = {*owners}
        self._owners_blobs = {new.oid for _, new in owners.values() if new.mode != ABSENT} - {empty}
        whole = await replayer.applied(work.own.base, work.tip, fork)
        mixed = await self._mixed(whole)

        # A rebase makes the owner's commits anew, and a squash puts their changes into the task's.
        rewritten = not await is_ancestor(self._git, work.source, work.tip)
        originals = await commits_in(self._git, [work.source], public) if rewritten else []
        copied = {(await replayer.read(commit)).identity for commit in originals}
        steps = [c for c in commits if len(c.parents) == 1 and c.identity not in copied]
        signed = any(commit.is_signed for commit in steps)
        head = await self._one_by_one(steps, mixed, rewritten=rewritten)
        if head and (await replayer.read(head)).tree == whole.tree:
            return Separated(head, True, mixed, lost_signatures=signed)
        head = await replayer.squashed(steps or [await replayer.read(work.tip)], fork, whole.tree)
        return Separated(head, True, mixed, len(steps) > 1, signed)

    async def _one_by_one(
        self, commits: list[Commit], mixed: frozenset[str], *, rewritten: bool
    ) -> str | None:
        """None if a commit on the way would hold more of the owner's work than the last."""
        head = self._fork
        for commit in commits:
            (parent,) = commit.parents
            if rewritten and self._owners_paths & {
                *await differences(self._git, parent, commit.id)
            }:
                return None
            step = await self._replayer.applied(parent, commit.id, head)
            if not await self._mixed(step) <= mixed:
                return None
            head = await self._replayer.again(commit, head, step.tree)
        return head

    async def _mixed(self, result: Applied) -> frozenset[str]:
        """Files whose change needs the owner's, and the owner's files under another name."""
        changed = await differences(self._git, self._fork, result.tree)
        return frozenset(
            path
            for path, (_, new) in changed.items()
            if new.mode != ABSENT and (path in result.conflicts or new.oid in self._owners_blobs)
        )
