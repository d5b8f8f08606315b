"""How a working tree differs from its last commit, and which of that may be committed."""

import os
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace.generated import find_generated
from imbridge.runner.workspace.git import Git, shown, terminated

LINK, SUBMODULE, ABSENT = "120000", "160000", "000000"
STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignore-submodules=dirty"),
)

MergeText = Callable[[str, str, str], Awaitable[str | None]]  # three blobs to one


@dataclass(frozen=True, slots=True)
class TreeEntry:
    """What a tree or an index has at one path."""

    mode: str
    oid: str


@dataclass(slots=True)
class Changes:
    """The status of one repository's working tree."""

    head: str | None = None  # None before the first commit
    branch: str = ""
    known: dict[str, TreeEntry] = field(default_factory=dict)  # staged or deleted: nothing to read
    on_disk: list[str] = field(default_factory=list)  # to be read from the working tree
    untracked: list[str] = field(default_factory=list)  # these are among `on_disk`
    unmerged: list[str] = field(default_factory=list)  # likewise
    secrets: list[str] = field(default_factory=list)  # in no commit, and to stay out
    repositories: list[str] = field(default_factory=list)  # untracked ones
    added: list[str] = field(default_factory=list)  # staged, and in no commit yet
    withheld: list[str] = field(default_factory=list)  # see `withhold`
    generated: list[str] = field(default_factory=list)  # the environments and output among those
    ignored: list[str] = field(default_factory=list)  # only if asked for; a folder ends with "/"

    def __bool__(self) -> bool:
        return bool(self.known or self.on_disk)

    @classmethod
    async def read(cls, git: Git, *options: str) -> "Changes":
        return cls.parse(await git.fields(*STATUS, *options))

    @classmethod
    def parse(cls, status: Iterable[str]) -> "Changes":
        changes = cls()
        for line in status:
            if line.startswith("# branch.oid ") and "(initial)" not in line:
                changes.head = line.split()[-1]
            elif line.startswith("# branch.head "):
                changes.branch = line.removeprefix("# branch.head ")
            elif line.startswith("1 "):
                changes._note_tracked(line)
            elif line.startswith("? "):
                changes._note_untracked(line[2:])
            elif line.startswith("! "):
                changes.ignored.append(line[2:])
            elif line.startswith("u "):
                changes.unmerged.append(line.split(" ", 10)[-1])
        changes.on_disk += changes.untracked + changes.unmerged
        return changes

    def _note_tracked(self, line: str) -> None:
        _, state, _, committed, mode, _, _, oid, path = line.split(" ", 8)
        unstaged = state[1]
        if committed == ABSENT and unstaged != "D":
            self.added.append(path)
        if unstaged == "D":
            self.known[path] = TreeEntry(ABSENT, oid)
        elif committed == ABSENT and mode != SUBMODULE and is_secret_file(path):
            self.secrets.append(path)
        elif unstaged == ".":
            self.known[path] = TreeEntry(mode, oid)
        else:
            self.on_disk.append(path)

    def _note_untracked(self, path: str) -> None:
        if path.endswith("/"):
            self.repositories.append(path[:-1])
        else:
            (self.secrets if is_secret_file(path) else self.untracked).append(path)

    def withhold(self, paths: Iterable[str]) -> None:
        """Leave the changes to these files out of the next commit."""
        self.withheld += paths
        out = set(self.withheld)
        self.known = {path: entry for path, entry in self.known.items() if path not in out}
        self.on_disk = [path for path in self.on_disk if path not in out]
        self.untracked = [path for path in self.untracked if path not in out]

    def drop_tracked_secrets(self) -> list[str]:
        """Overlook the edits to them, and name those files."""
        edited = (path for path, entry in self.known.items() if entry.mode.startswith("100"))
        out = {*filter(is_secret_file, (*edited, *self.on_disk))}
        self.known = {path: entry for path, entry in self.known.items() if path not in out}
        self.on_disk = [path for path in self.on_disk if path not in out]
        return sorted(out)

    async def withhold_generated(self, git: Git, root: Path, *commits: str) -> None:
        """What one of `commits` tracks is the project's own, whatever it is called."""
        new = (*self.untracked, *self.added, *self.secrets, *self.repositories)
        found = await find_generated(git, root, new, commits)
        self.withhold(found)
        self.generated = sorted(set(found.values()))
        self.secrets = [path for path in self.secrets if path not in found]
        self.repositories = [path for path in self.repositories if path not in found]

    async def stage(self, git: Git) -> None:
        await set_entries(git, self.known)
        await read_files(git, self.on_disk)

    async def tree(
        self, git: Git, index: Path, instead: Mapping[str, TreeEntry] | None = None
    ) -> str:
        """The working tree as a tree object, built in a scratch index."""
        git = git.with_env(GIT_INDEX_FILE=str(index))
        await git.run("read-tree", self.head or "--empty")
        await self.stage(git)
        await set_entries(git, instead or {})
        return await git.text("write-tree")


async def set_entries(git: Git, entries: Mapping[str, TreeEntry]) -> None:
    if entries:
        lines = (f"{entry.mode} {entry.oid}\t{path}" for path, entry in entries.items())
        await git.run("update-index", "-z", "--index-info", stdin=terminated(lines))


async def read_files(git: Git, paths: Collection[str]) -> None:
    if paths:
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        await git.run("update-index", *options, stdin=terminated(paths))


async def differences(
    git: Git, old: str, new: str, *, submodules: bool = False
) -> dict[str, tuple[TreeEntry, TreeEntry]]:
    """The files that differ between two trees, and on request the submodules' commits."""
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    fields = await git.fields("diff-tree", *options, old, new)
    found = {}
    for line, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_oid, new_oid, _ = line[1:].split()
        if submodules or SUBMODULE not in (old_mode, new_mode):
            found[path] = (TreeEntry(old_mode, old_oid), TreeEntry(new_mode, new_oid))
    return found


async def merge_entries(
    merge_text: MergeText, ours: TreeEntry, old: TreeEntry, new: TreeEntry
) -> TreeEntry | None:
    """A three-way merge of one file. None if there is a conflict."""
    if ours == new or old in (ours, new):
        return new if ours == old else ours
    if not all(entry.mode.startswith("100") for entry in (ours, old, new)):
        return None
    mode = ours.mode if new.mode == old.mode else new.mode
    if old.oid in (ours.oid, new.oid) or ours.oid == new.oid:
        return TreeEntry(mode, new.oid if ours.oid == old.oid else ours.oid)
    merged = await merge_text(ours.oid, old.oid, new.oid)
    return TreeEntry(mode, merged) if merged else None


async def merge_text(git: Git, scratch: Path, *blobs: str) -> str | None:
    """A `MergeText`, once it is given git outside the sandbox and a folder."""
    files = [scratch / name for name in ("ours", "old", "theirs")]
    for file, blob in zip(files, blobs, strict=True):
        file.write_bytes(await git.run("cat-file", "blob", blob))
    if (await git.attempt("merge-file", *map(str, files))).status:
        return None
    return await git.text("hash-object", "-w", "--no-filters", str(files[0]))


def check_amount(
    root: Path, paths: Collection[str], most_files: int = 10_000, most_mb: int = 200
) -> None:
    if len(paths) > most_files:
        raise Problem(
            phrase(
                "There are {count} untracked files, and the limit is {limit}. `{path}` has the "
                "most. List what is not needed in `.gitignore`, and not in `.worktreeinclude`.",
                count=len(paths),
                limit=most_files,
                path=_largest(Counter(path.partition("/")[0] for path in paths)),
            )
        )
    sizes = Counter(dict(_sizes(root, paths)))
    if sizes.total() > most_mb * 2**20:
        raise Problem(
            phrase(
                "Untracked files take up {size} MB, and the limit is {limit} MB. `{path}` is the "
                "largest. List what is not needed in `.gitignore`, and not in `.worktreeinclude`.",
                size=-(-sizes.total() // 2**20),
                limit=most_mb,
                path=_largest(sizes),
            )
        )


def _sizes(root: Path, paths: Iterable[str]) -> Iterable[tuple[str, int]]:
    for path in paths:
        with suppress(OSError):  # gone since it was listed
            yield path, os.lstat(f"{root}/{path}").st_size


def _largest(weights: Counter[str]) -> str:
    return shown([weights.most_common(1)[0][0]])[0]
