"""The owner's directory as it stands: looked at, and then written down as commits."""

import asyncio
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.repository import Repository
from imbridge.runner.workspace.changes import LINK, SUBMODULE, Changes, Entry, check_amount
from imbridge.runner.workspace.files import inward_link, stamps
from imbridge.runner.workspace.git import OwnerGit

_MOST_CARRIED_FILES = 200_000
_MOST_CARRIED_MB = 2048
BRIDGE_NAME, BRIDGE_EMAIL = "imbridge", "imbridge@localhost"

_MESSAGE = "Uncommitted work in the project's folder\n\nThe task did not make these changes."
# Index entries that `git status` says too little about: links, submodules, and flagged files.
_SPECIAL = re.compile(rb"\0(?!H 100)(.) (\d+) \w+ \d\t([^\0]+)")


@dataclass(frozen=True, slots=True)
class Survey:
    """One repository: the project's own, a submodule, or one that merely lies inside."""

    prefix: str  # "" or its path in the project, with a final "/"
    git: OwnerGit
    changes: Changes
    links: Mapping[str, str]  # absolute links into the project, made relative
    submodules: tuple[str, ...]
    carried: Mapping[str, str]  # files that go into the copy but into no commit, with stamps
    refs: str
    config: tuple[str, ...]  # scope and setting, in turn

    @property
    def fingerprint(self) -> str:
        read = stamps(self.git.repository.root, self.changes.on_disk)
        seen = (self.changes, read, self.links, self.carried, self.refs, self.config)
        return hashlib.sha256(ascii(seen).encode()).hexdigest()

    async def commit(self, nested: Mapping[str, str], earlier: str | None = None) -> str:
        """A commit of the working tree. `nested` has those of the repositories inside, by prefix.

        With `earlier` as a parent, a merge of it brings only what the owner has changed since.
        """
        git, head = self.git, self.changes.head
        instead = {
            path: Entry(SUBMODULE, commit)
            for path in self.submodules
            if (commit := nested.get(f"{self.prefix}{path}/"))
        }
        for path, target in self.links.items():
            blob = await git.text("hash-object", "-w", "--stdin", stdin=os.fsencode(target))
            instead[path] = Entry(LINK, blob)
        if head and not (self.changes or instead or earlier):
            return head
        with TemporaryDirectory() as scratch:
            tree = await self.changes.tree(git, Path(scratch, "index"), instead)
        last = earlier or head
        if last and tree == await git.text("rev-parse", f"{last}^{{tree}}"):
            return last
        parents = [f"-p{parent}" for parent in dict.fromkeys((earlier, head)) if parent]
        as_bridge = git.with_env(
            GIT_AUTHOR_NAME=BRIDGE_NAME,
            GIT_AUTHOR_EMAIL=BRIDGE_EMAIL,
            GIT_COMMITTER_NAME=BRIDGE_NAME,
            GIT_COMMITTER_EMAIL=BRIDGE_EMAIL,
        )
        return await as_bridge.text("commit-tree", "--no-gpg-sign", *parents, "-m", _MESSAGE, tree)


def owner_git(folder: Path) -> OwnerGit:
    if repository := Repository.at(folder):
        return OwnerGit(repository)
    raise Problem(
        phrase(
            "`{path}` is not the top folder of a git repository, so tasks cannot have copies of "
            'it. Set `workspace = "in-place"` to work in the folder itself.',
            path=folder,
        )
    )


def check_at_rest(repository: Repository, *, unmerged: bool = False) -> None:
    if operation := repository.unfinished_operation() or (unmerged and "merge"):
        raise Problem(
            phrase(
                "A `git {operation}` is in progress in `{path}`, so its files may hold conflict "
                "markers. Finish or abort it, and ask again.",
                operation=operation,
                path=repository.root,
            )
        )


async def survey(project: Path, prefix: str = "") -> list[Survey]:
    """Each repository comes before those inside it. This writes nothing."""
    root = project / prefix
    git = owner_git(root)
    changes, index, included, refs, config = await asyncio.gather(
        Changes.read(git),
        git.run("ls-files", "-z", "-v", "--stage"),
        _included(git),
        git.text(
            *("for-each-ref", "--format=%(objectname) %(refname) %(symref)"),
            *("refs/heads", "refs/remotes", "refs/tags"),
        ),
        git.fields("config", "--list", "--show-scope", "-z"),
    )
    check_at_rest(git.repository, unmerged=bool(changes.unmerged))
    if not changes.head and not prefix:
        raise Problem(
            phrase(
                "The repository in `{path}` has no commit yet. Make a first commit, or set "
                '`workspace = "in-place"`.',
                path=root,
            )
        )
    check_amount(root, changes.untracked)
    special = [tuple(map(os.fsdecode, match)) for match in _SPECIAL.findall(b"\0" + index)]
    changes.on_disk += _overlooked(root, special)
    submodules = tuple(path for _, mode, path in special if mode == SUBMODULE)
    candidates = (*(path for _, mode, path in special if mode == LINK), *changes.on_disk)
    links = {path: to for path in candidates if (to := inward_link(root / path, project))}
    uncommitted = sorted({*changes.secrets, *included}.difference(changes.untracked))
    await asyncio.to_thread(check_amount, root, uncommitted, _MOST_CARRIED_FILES, _MOST_CARRIED_MB)
    carried = await asyncio.to_thread(stamps, project, [prefix + path for path in uncommitted])

    found = [Survey(prefix, git, changes, links, submodules, carried, refs, tuple(config))]
    for path in (*submodules, *changes.repositories):
        inner = Repository.at(root / path)
        # The owner's other worktrees are no part of this one.
        if inner and inner.common_dir != git.repository.common_dir and not inner.root.is_symlink():
            found += await survey(project, f"{prefix}{path}/")
    return found


def _overlooked(root: Path, special: list[tuple[str, ...]]) -> Iterator[str]:
    """Files marked assume-unchanged or skip-worktree, unless that is to keep a secret local."""
    for flag, mode, path in special:
        if flag == "H" or mode == SUBMODULE or is_secret_file(path):
            continue
        if flag == "h" or os.path.lexists(root / path):  # a sparse checkout deletes nothing
            yield path


async def _included(git: OwnerGit) -> list[str]:
    listing = git.repository.root / ".worktreeinclude"
    if not listing.is_file():
        return []
    paths = await git.fields("ls-files", "-z", "--others", "--ignored", "-X", str(listing))
    return [path for path in paths if not path.endswith("/")]
