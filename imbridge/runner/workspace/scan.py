"""The owner's directory as it stands. Looking at it writes nothing there."""

import asyncio
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from imbridge.policy.secret_files import any_of, is_secret_file
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.environments import environment_stamp, is_environment
from imbridge.runner.repository import Repository
from imbridge.runner.workspace.changes import LINK, SUBMODULE, Changes, check_amount
from imbridge.runner.workspace.files import inward_link, stamps
from imbridge.runner.workspace.generated import is_cache, steps_to
from imbridge.runner.workspace.git import OwnerGit
from imbridge.runner.workspace.objects import ObjectStore
from imbridge.runner.workspace.settings import Settings

_MOST_CARRIED_FILES = 200_000
_MOST_CARRIED_MB = 2048

# Index entries that `git status` says too little about: links, submodules, and flagged files.
_SPECIAL = re.compile(rb"\0(?!H 100)(.) (\d+) \w+ \d\t([^\0]+)")
# An editable install leaves these among the sources, and does not import without them.
_PART_OF_AN_INSTALL = any_of("*.egg-info *.so _version.py version.py __version__.py")
_NOT_THE_OWNERS = (".tox/", ".nox/")


@dataclass(frozen=True, slots=True)
class Scan:
    """One repository: the project's own, a submodule, or one that merely lies inside."""

    prefix: str  # "" or its path in the project, with a final "/"
    git: OwnerGit  # writes to the task's store
    settings: Settings
    changes: Changes
    links: Mapping[str, str]  # absolute links into the project, made relative
    submodules: tuple[str, ...]
    carried: Mapping[str, str]  # files that go into the copy but into no commit, with stamps
    environments: Mapping[str, str]  # with stamps; like `carried`, from the top of the project
    refs: tuple[tuple[str, str, str], ...]  # object, name and, if symbolic, target
    unfinished: str | None  # a rebase, say. `changes` is then empty, and from before it.
    kept_back: tuple[str, ...]  # tracked secret files, whose uncommitted values stay with the owner
    files_digest: str  # made before any file is read, so that every later edit changes it

    @property
    def fingerprint(self) -> str:
        return _digest(self.files_digest, self.refs, self.settings.entries)

    @property
    def uncommitted(self) -> list[str]:
        """What the copy has or may get, and no commit may."""
        changes = self.changes
        environments = (name.removeprefix(self.prefix) for name in self.environments)
        return [*changes.secrets, *changes.repositories, *changes.generated, *environments]

    @property
    def left_out(self) -> list[str]:
        names = (*self.changes.ignored, *self.changes.secrets)
        ignored = (self.prefix + path.rstrip("/") for path in names)
        there = {*self.carried, *self.environments}
        return [p for p in ignored if there.isdisjoint(steps_to(p)) and not is_cache(p)]


def owner_git(folder: Path) -> OwnerGit:
    if repository := Repository.at(folder):
        return OwnerGit(repository)
    raise Problem(
        phrase(
            "`{path}` is not in a git repository, so tasks cannot have copies of it. "
            'Set `workspace = "in-place"` to work in the folder itself.',
            path=folder,
        )
    )


def refuse_unfinished(root: Path, operation: str | None) -> None:
    if operation:
        raise Problem(
            phrase(
                "A `git {operation}` is in progress in `{path}`, so its files may hold conflict "
                "markers. Finish or abort it, and ask again.",
                operation=operation,
                path=root,
            )
        )


@dataclass(frozen=True, slots=True)
class Scanner:
    """Reads the state of the owner's repositories."""

    project: Path
    task_folder: Path
    mounted: bool  # the copy gets environments by mounts, so none is carried
    contained: bool  # a secret file is carried only if `.worktreeinclude` lists it

    async def scan(self, prefix: str = "", commit: str | None = None) -> list[Scan]:
        """Each repository comes before those inside it.

        A `commit` takes the place of the owner's files. Environments and the like still come along.
        """
        found = [source := await self._repository(prefix, commit)]
        root, common_dir = self.project / prefix, source.git.repository.common_dir
        for path in (*source.submodules, *source.changes.repositories):
            inner = Repository.at(root / path)
            # The owner's other worktrees are no part of this one.
            if inner and inner.common_dir != common_dir and not inner.root.is_symlink():
                recorded = commit and await source.git.find("rev-parse", f"{commit}:{path}")
                if not recorded or await OwnerGit(inner).has(recorded):
                    found += await self.scan(f"{prefix}{path}/", recorded)
        return found

    async def _repository(self, prefix: str, commit: str | None) -> Scan:
        project, root = self.project, self.project / prefix
        git = ObjectStore.of(self.task_folder, prefix).behind(owner_git(root))
        changes, index, included, refs, settings = await asyncio.gather(
            Changes.read(git, "--ignored=matching"),
            git.run("ls-files", "-z", "-v", "--stage"),
            _included(git),
            _refs(git),
            Settings.read(git),
        )
        changes.head = commit or changes.head
        if not changes.head and not prefix:
            raise Problem(
                phrase(
                    "The repository in `{path}` has no commit yet. Make a first commit, or set "
                    '`workspace = "in-place"`.',
                    path=root,
                )
            )
        await changes.withhold_generated(git, root, *filter(None, [changes.head]))
        special = [tuple(map(os.fsdecode, match)) for match in _SPECIAL.findall(b"\0" + index)]
        changes.on_disk += _assumed_unchanged(root, special)
        unfinished = git.repository.unfinished_operation() or (changes.unmerged and "merge") or None
        tracked: dict[str, str] = {}
        if commit:
            unfinished, tracked = None, await _modes(git, commit)
            special = [("H", mode, path) for path, mode in tracked.items() if mode == SUBMODULE]
            changes.repositories = [path for path in changes.repositories if path not in tracked]
        elif unfinished:
            changes.head = git.repository.head_before_rebase() or changes.head
            special = [entry for entry in special if entry[1] == SUBMODULE]
        if commit or unfinished:
            changes.known, changes.on_disk, changes.untracked = {}, [], []
        kept_back = tuple(changes.drop_tracked_secrets())
        check_amount(root, changes.untracked)
        submodules = tuple(path for _, mode, path in special if mode == SUBMODULE)
        candidates = (*(path for _, mode, path in special if mode == LINK), *changes.on_disk)
        links = {path: to for path in candidates if (to := inward_link(root / path, project))}

        found = await asyncio.to_thread(_environments, root, changes)
        extra = [*await _hooks(git, settings), *changes.withheld, *changes.secrets]
        extra = [*included, *(p for p in extra if not (self.contained and is_secret_file(p)))]
        uncommitted = await asyncio.to_thread(self._uncommitted, root, changes, found, extra)
        paths = [prefix + path for path in uncommitted if path not in tracked]
        carried = await asyncio.to_thread(stamps, project, paths)
        environments = {prefix + name: stamp for name, stamp in found.items()}
        tree = (changes.head, changes.known, changes.repositories, stamps(root, changes.on_disk))
        return Scan(
            *(prefix, git, settings, changes, links, submodules, carried, environments, refs),
            unfinished=unfinished,
            kept_back=kept_back,
            files_digest=_digest(tree, links, carried, environments),
        )

    def _uncommitted(
        self, root: Path, changes: Changes, environments: Mapping[str, str], extra: list[str]
    ) -> list[str]:
        withheld = set(changes.withheld)

        def is_wanted(path: str) -> bool:
            in_environment = not environments.keys().isdisjoint(steps_to(path))
            if path in withheld:
                return not in_environment and not any(map(is_cache, steps_to(path)))
            return not (in_environment and self.mounted)

        wanted = {*filter(is_wanted, extra)}
        if self.mounted:
            wanted.update(_parts_of_installs(root, (*changes.ignored, *changes.generated)))
        paths = sorted(wanted.difference(changes.untracked))
        check_amount(root, paths, _MOST_CARRIED_FILES, _MOST_CARRIED_MB)
        return paths


def _digest(*seen: object) -> str:
    return hashlib.sha256(ascii(seen).encode()).hexdigest()


def _environments(root: Path, changes: Changes) -> dict[str, str]:
    """A virtual environment may ignore its own files, so the folders above those count too."""
    paths = (p for p in (*changes.ignored, *changes.generated) if not is_cache(p))
    steps = {step for p in paths if not p.startswith(_NOT_THE_OWNERS) for step in steps_to(p)}
    steps.update(str(f.parent.relative_to(root)) for f in root.glob(".direnv/*/pyvenv.cfg"))
    folders = {s for s in steps if is_environment(root / s) and not (root / s).is_symlink()}
    outermost = (name for name in folders if len(folders.intersection(steps_to(name))) == 1)
    return {n: environment_stamp(root / n) for n in sorted(outermost) if (root / n).is_dir()}


def _parts_of_installs(root: Path, paths: Iterable[str]) -> Iterator[str]:
    for path in (root / name for name in paths):
        if path.is_symlink() and is_environment(path):
            yield str(path.relative_to(root))
        elif _PART_OF_AN_INSTALL.match(path.name):
            files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
            yield from (str(file.relative_to(root)) for file in files)


def _assumed_unchanged(root: Path, special: list[tuple[str, ...]]) -> Iterator[str]:
    """Files marked assume-unchanged or skip-worktree, unless that is to keep a secret local."""
    for flag, mode, path in special:
        if flag == "H" or mode == SUBMODULE or is_secret_file(path):
            continue
        if flag == "h" or os.path.lexists(root / path):  # a sparse checkout deletes nothing
            yield path


async def _refs(git: OwnerGit) -> tuple[tuple[str, str, str], ...]:
    """Without other tasks' branches."""
    listing = await git.run(
        *("for-each-ref", "--format=%(objectname) %(refname) %(symref)"),
        *("refs/heads", "refs/remotes", "refs/tags"),
    )
    rows = re.findall(r"(?m)^(\w+) (?!refs/heads/imbridge/)([^ ]+) (.*)$", os.fsdecode(listing))
    return tuple(rows)


async def _modes(git: OwnerGit, commit: str) -> dict[str, str]:
    rows = await git.fields("ls-tree", "-r", "-z", commit)
    return {row.partition("\t")[2]: row.partition(" ")[0] for row in rows}


async def _included(git: OwnerGit) -> list[str]:
    listing = git.repository.root / ".worktreeinclude"
    if not listing.is_file():
        return []
    paths = await git.fields("ls-files", "-z", "--others", "--ignored", "-X", str(listing))
    return [path for path in paths if not path.endswith("/")]


async def _hooks(git: OwnerGit, settings: Settings) -> list[str]:
    """Those that a tool such as husky has put in an ignored folder of the project."""
    folder, root = settings.hooks_folder.resolve(), git.repository.root
    if not folder.is_relative_to(root) or folder.is_relative_to(root / ".git"):
        return []
    paths = await git.fields("ls-files", "-z", "--others", "--", f":(literal){folder}")
    return [path for path in paths if not path.endswith("/")]
