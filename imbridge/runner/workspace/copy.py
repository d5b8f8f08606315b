"""A task's copy, as one operation on it sees it."""

import asyncio
import hashlib
import os
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from imbridge.common.own_programs import own_path
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Launcher
from imbridge.ports.work import NO_LABELS, Labels
from imbridge.runner.workspace.changes import STATUS, Changes
from imbridge.runner.workspace.consent import Consent, switched_off, with_drivers
from imbridge.runner.workspace.files import (
    carry,
    drop_outdated,
    make_folder,
    open_inside,
    write_inside,
)
from imbridge.runner.workspace.git import CopyGit, OwnerGit, listed
from imbridge.runner.workspace.manifest import Manifest, TableFile
from imbridge.runner.workspace.objects import ObjectStore
from imbridge.runner.workspace.scan import Scan, Scanner, owner_git
from imbridge.runner.workspace.settings import Setting, Settings, config_file, split_settings
from imbridge.util.background import in_thread

_LARGEST_CONFIG = 2**22


@dataclass(frozen=True, slots=True)
class Copy:
    """A task's copy of the repository, with the means to run git in it."""

    task_folder: Path
    root: Path
    start: str  # the project's folder in it, where programs start
    mounted: bool
    manifest: Manifest
    launcher: Launcher
    consent: Consent
    notes: list[Phrase] = field(default_factory=list)  # for the chat
    labels: Labels = NO_LABELS
    overlaid: tuple[Path, ...] = ()  # caches and environments that the task has its own view of

    @property
    def project(self) -> Path:
        return Path(self.manifest.project)

    @property
    def branch(self) -> str:
        """The one that it starts on. In the owner's repository the work may get another name."""
        return f"imbridge/{self.task_folder.name}"

    @property
    def carried(self) -> TableFile:
        return TableFile(self.task_folder / "carried.json")

    def present(self) -> list[str]:
        """The prefixes of its repositories, without those that the agent has deleted."""
        return [p for p in self.manifest.parts if not p or (self.root / p / ".git").exists()]

    def git(self, prefix: str) -> CopyGit:
        """With filters on, so only for commands that read no file, or after `permitted`."""
        make_folder(self.root, self.start)
        return CopyGit(self.launcher, self.root / prefix, path=self._owners_path())

    def unfiltered(self, prefix: str) -> CopyGit:
        return self._without_filters(prefix, self.manifest.parts[prefix].filters)

    async def permitted(self, prefix: str, *, merging: bool = False) -> tuple[CopyGit, Settings]:
        """Git that may write commits and files, under the owner's settings as they are now."""
        settings = await self.renew_config(prefix)
        git = await with_drivers(self.git(prefix), settings.drivers, self.consent, merging=merging)
        return git, settings

    def owner(self, prefix: str) -> OwnerGit:
        return owner_git(self.project / prefix)

    def store(self, prefix: str) -> ObjectStore:
        return ObjectStore.of(self.task_folder, prefix)

    async def scan(self) -> list[Scan]:
        scanner = Scanner(self.project, self.task_folder, self.mounted, self.manifest.contained)
        if not (base := self.manifest.base):
            return await scanner.scan()
        top, *inner = await scanner.scan(commit=base.commit)
        if tracking := base.tracking_ref:  # the owner's may be older than what was fetched
            others = (row for row in top.refs if row[1] != tracking)
            top = replace(top, refs=(*others, (base.commit, tracking, "")))
        return [top, *inner]

    def save(self) -> None:
        self.manifest.save(self.task_folder)

    async def quick_status(self) -> dict[str, Changes]:
        """How each repository differs from its last commit, in one launch that runs no filter."""
        await self.check_configs()
        prefixes, parts = self.present(), self.manifest.parts
        filters = {name for prefix in prefixes for name in parts[prefix].filters}
        others = [self.root / prefix for prefix in prefixes[1:]]
        fields = iter(
            await replace(self._without_filters("", filters), others=others).fields(*STATUS)
        )
        found = {prefix: Changes.parse(takewhile(bool, fields)) for prefix in prefixes}
        for prefix, changes in found.items():
            if parts[prefix].filters:  # without its filter, an untouched file may seem changed
                root, since = self.root / prefix, parts[prefix].settled_at
                tracked = {*changes.on_disk}.difference(changes.untracked, changes.unmerged)
                untouched = {path for path in tracked if _is_older(root / path, since)}
                changes.on_disk = [path for path in changes.on_disk if path not in untouched]
        return found

    def settle(self, prefix: str) -> None:
        self.manifest.parts[prefix].settled_at = time.time_ns()

    async def check_configs(self) -> None:
        for prefix in self.present():
            if self._digest(prefix) != self.manifest.parts[prefix].config:
                await self.renew_config(prefix)

    async def renew_config(self, prefix: str) -> Settings:
        """The agent can write it, so all but its remotes and upstreams is the owner's again."""
        owner, part = self.owner(prefix), self.manifest.parts[prefix]
        settings, text = await Settings.read(owner), self._config(prefix)
        listing = await owner.attempt("config", "--file=-", "--list", "-z", stdin=text)
        present = split_settings(os.fsdecode(listing.output).split("\0")[:-1])
        usable = present if present and not listing.status else None
        wanted = settings.for_copy(usable, contained=self.manifest.contained)
        changed = part.config not in ("", hashlib.sha256(text).hexdigest())
        if changed and (dropped := {key for key, _ in {*present} - {*wanted}}):
            self.notes.append(
                phrase(
                    "A task cannot change these git settings, so they were put back: {keys}",
                    keys=listed(dropped),
                )
            )
        before = (part.config, part.filters)
        self.write_config(prefix, settings, wanted)
        if (part.config, part.filters) != before:
            self.save()
        return settings

    def write_config(self, prefix: str, settings: Settings, wanted: Iterable[Setting]) -> None:
        part, text = self.manifest.parts[prefix], config_file(wanted)
        write_inside(self.root, f"{prefix}.git/config", text)
        part.config = hashlib.sha256(text).hexdigest()
        part.filters = [name for name in settings.drivers if name.startswith("filter=")]

    @contextmanager
    def saying_where(self) -> Iterator[None]:
        """Around whatever commits."""
        try:
            yield
        except Problem as problem:
            raise Problem(
                phrase(
                    "The work is not on a branch yet. It is kept in `{path}`. {reason}",
                    path=self.root,
                    reason=problem.reason,
                )
            ) from problem

    @asynccontextmanager
    async def carrying(self, scans: Iterable[Scan]) -> AsyncIterator[list[str]]:
        """Update the files that are in no commit, around a change to those that are.

        A file may pass from one kind to the other. Afterwards the list names all that changed.
        """
        carried = await asyncio.to_thread(self.carried.load)
        wanted = {path: stamp for source in scans for path, stamp in source.carried.items()}
        changed = await in_thread(drop_outdated, self.root, carried, wanted)
        yield changed
        if wanted != carried:
            fresh = [path for path, stamp in wanted.items() if carried.get(path) != stamp]
            changed += await in_thread(carry, self.project, self.root, fresh)
            await in_thread(self.carried.save, wanted)

    def _owners_path(self) -> str:
        """Git finds its helpers on PATH, where none may be the agent's."""
        path = own_path(self.launcher.environment().get("PATH", os.defpath), self.project)
        return _with_last(path, self.overlaid)

    def _without_filters(self, prefix: str, filters: Iterable[str]) -> CopyGit:
        if off := switched_off(filters, required=False):
            return self.git(prefix).with_config(off).with_env(GIT_OPTIONAL_LOCKS="0")
        return self.git(prefix)

    def _config(self, prefix: str) -> bytes:
        self.git(prefix).check()
        with suppress(OSError), open_inside(self.root, f"{prefix}.git/config") as file:
            return file.read(_LARGEST_CONFIG)
        return b""

    def _digest(self, prefix: str) -> str:
        return hashlib.sha256(self._config(prefix)).hexdigest()


@lru_cache(maxsize=32)  # every run of git asks
def _with_last(path: str, overlaid: tuple[Path, ...]) -> str:
    """They stay on PATH, since an environment may hold the only git-lfs."""

    def is_overlaid(folder: str) -> bool:
        return any(map(Path(os.path.realpath(folder)).is_relative_to, overlaid))

    return os.pathsep.join(sorted(path.split(os.pathsep), key=is_overlaid))


def _is_older(file: Path, nanoseconds: int) -> bool:
    with suppress(OSError):
        return file.lstat().st_ctime_ns <= nanoseconds
    return False
