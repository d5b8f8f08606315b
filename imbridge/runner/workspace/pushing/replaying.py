"""Make commits anew on another parent. No file is checked out, so no filter or driver runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from imbridge.runner.workspace.changes import differences, merge_entries, merge_text, set_entries
from imbridge.runner.workspace.git import Git

# A signature would not hold for another tree or parent.
_KEPT_HEADER = re.compile(rb"(?m)^(?:author|committer|encoding) .*$")


@dataclass(frozen=True, slots=True)
class Commit:
    """A commit object."""

    id: str
    headers: bytes
    message: bytes

    @property
    def tree(self) -> str:
        return self._values(b"tree")[0]

    @property
    def parents(self) -> list[str]:
        return self._values(b"parent")

    @property
    def identity(self) -> tuple[bytes, ...]:
        """What a rebase keeps."""
        return (*re.findall(rb"(?m)^author .*$", self.headers), self.message.strip())

    @property
    def is_signed(self) -> bool:
        return b"\ngpgsig" in self.headers

    def _values(self, key: bytes) -> list[str]:
        return [each.decode() for each in re.findall(rb"(?m)^%s (\w+)$" % key, self.headers)]


@dataclass(frozen=True, slots=True)
class Applied:
    """A tree with a change in it."""

    tree: str
    conflicts: frozenset[str]  # these files are as the change has them, whole


class Replayer:
    """The same commits on the same parent always give the same result."""

    def __init__(self, git: Git, scratch: Path) -> None:
        self.git = git.with_env(GIT_INDEX_FILE=str(scratch / "index"))
        self._merge_text = partial(merge_text, git, scratch)

    async def read(self, commit: str) -> Commit:
        headers, _, message = (await self.git.run("cat-file", "commit", commit)).partition(b"\n\n")
        return Commit(commit, headers, message)

    async def applied(self, old: str, new: str, onto: str) -> Applied:
        """`onto` with the change from `old` to `new`."""
        change = await differences(self.git, old, new, submodules=True)
        moved = await differences(self.git, old, onto, submodules=True)
        entries, conflicts = {}, set()
        for path, (before, after) in change.items():
            now = moved[path][1] if path in moved else before
            if not (merged := await merge_entries(self._merge_text, now, before, after)):
                conflicts.add(path)
            entries[path] = merged or after
        await self.git.run("read-tree", onto)
        # Deletions come first, since a folder may take a file's place.
        await set_entries(self.git, dict(sorted(entries.items(), key=lambda item: item[1].mode)))
        return Applied(await self.git.text("write-tree"), frozenset(conflicts))

    async def again(self, commit: Commit, parent: str, tree: str) -> str:
        if (commit.parents, commit.tree) == ([parent], tree):
            return commit.id
        return await self.squashed([commit], parent, tree)

    async def squashed(self, commits: Sequence[Commit], parent: str, tree: str) -> str:
        """One commit with all their messages, or `parent` if it would change nothing."""
        if tree == (await self.read(parent)).tree:
            return parent
        headers = (
            f"tree {tree}\nparent {parent}".encode(),
            *_KEPT_HEADER.findall(commits[-1].headers),
        )
        messages = (commit.message.rstrip(b"\n") for commit in commits)
        text = b"\n\n".join((b"\n".join(headers), *messages)) + b"\n"
        return await self.git.text("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)
