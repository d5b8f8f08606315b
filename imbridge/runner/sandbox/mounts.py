"""What stands in for the owner's folders in a task's sandboxes: copy, environments, caches."""

import asyncio
import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from imbridge.common.paths import Home
from imbridge.common.plain_files import plain_content
from imbridge.config.model import Project
from imbridge.policy.scope import CopyMount, is_within
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.environments import environment_stamp, outside_environments, to_activate
from imbridge.runner.repository import Repository, is_bare
from imbridge.runner.sandbox.caches import Cache, caches
from imbridge.runner.sandbox.overlays import Overlay, Overlays
from imbridge.runner.sandbox.registries import public_npmrc
from imbridge.runner.workspace.files import delete, is_direct, make_folder
from imbridge.util.background import in_thread

_FEW_ENTRIES = 200  # a workspace package's `node_modules` is a few links, and each mount costs time
_LARGEST_LISTING = 10**8
_PNPM_STORE = re.compile(r"""^\s*"?storeDir"?: ["']?(/.*?)/v\d+["',]*$""", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Substitute:
    """A writable folder of the task's, shown at `path` but for the owner's entries in `shown`."""

    path: Path
    source: Path
    shown: tuple[Path, ...] = ()


@dataclass(frozen=True, slots=True)
class Arrangement:
    """The mounts that a task's sandboxes have at present."""

    copy: CopyMount | None = None
    substitutes: tuple[Substitute, ...] = ()
    mount_points: tuple[Path, ...] = ()  # environments in the copy that are overlays
    npmrc: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    enter: tuple[str, ...] = ()  # the words in front of bubblewrap
    left_out: Collection[str] = ()  # the owner's ignored files and folders, by their full paths
    # Only at level `contained`:
    tmp: Path | None = None  # the folder on this machine that is the task's /tmp
    visible: tuple[Path, ...] = ()  # the system and the toolchains; all else is hidden

    def leaves_out(self, path: str) -> bool:
        return any(is_within(path, each) for each in self.left_out)


class Mounts:
    """Shared by all of a task's launchers. Change it only while none of their programs runs."""

    def __init__(
        self,
        bwrap: str,
        project: Project,
        home: Home,
        task_folder: Path,
        copy: CopyMount | None,
        environ: Mapping[str, str],
    ) -> None:
        self._bwrap = bwrap
        self._project = project
        self._state = home.state.resolve()
        self._storage = storage_of(task_folder)
        self._npmrc = task_folder / "settings/npmrc"
        self._environ = environ
        self._account = Path(environ.get("HOME") or Path.home())
        if copy and self._state.is_relative_to(copy.original):
            copy = replace(copy, kept=(str(self._state),))
        self._bare = self.now = Arrangement(copy)
        self._overlays: Overlays | None = None
        self._to_activate: list[Path] = []
        self._stamps: dict[Path, str] = {}  # of the environments below the overlays, when mounted

    async def arrange(self, environments: Collection[str], left_out: Collection[str]) -> None:
        """Both are the owner's, and relative to the top of the repository."""
        self.close()
        try:
            await self._arrange(environments, left_out)
        except OSError as error:
            raise Problem(
                phrase("The task's environment cannot be set up: {error}", error=error)
            ) from error

    def python_environment(self) -> Path | None:
        """The one to activate in a copy, so that a plain `pytest` is the project's."""
        if copy := self.now.copy:
            for path in self._to_activate:
                if os.path.exists(f"{copy.root}{copy.on_disk(str(path))}/pyvenv.cfg"):  # noqa: PTH110
                    return path
        return None

    async def outdated(self) -> list[Path]:
        """Environments that the owner has changed. Their overlays show old and new files mixed."""
        then = self._stamps
        now = await asyncio.to_thread(_stamps, then) if then else {}
        return [folder for folder, stamp in then.items() if now.get(folder) != stamp]

    def close(self) -> None:
        self.now, self._stamps = self._bare, {}
        if self._overlays:
            self._overlays.close()
            self._overlays = None

    async def _arrange(self, environments: Collection[str], left_out: Collection[str]) -> None:
        copy = self._bare.copy
        inside = await in_thread(list, self._inside(environments))
        found = await asyncio.to_thread(self._caches)
        project, outside = self._project.path.resolve(), []
        if copy:
            outside = [*filter(self._may_replace, outside_environments(self._environ, project))]
            self._to_activate = to_activate(self._environ, Path(copy.original), project)
        large = [overlay for overlay, is_large in inside if is_large]
        folders = _topmost([*(cache.folder for cache in found), *outside])
        shared = [Overlay(f, self._storage_for(f), self._storage_for(f) / "view") for f in folders]
        stamps = await asyncio.to_thread(_stamps, [*(each.original for each in large), *outside])
        self._overlays = overlays = await Overlays.mount(self._bwrap, [*large, *shared])
        self._stamps = stamps if overlays else {}
        for overlay, is_large in inside:
            if not (overlays and is_large):
                await _copy_folder(overlay.original, overlay.target, overlay.storage)
        if overlays:
            substitutes = [Substitute(overlay.original, overlay.target) for overlay in shared]
        else:
            substitutes = [*map(self._empty, found), *[await self._copied(f) for f in outside]]
        self.now = Arrangement(
            copy and replace(copy, kept=self._kept(copy), root=overlays.root if overlays else ""),
            tuple(substitutes),
            tuple(overlay.target for overlay in large) if overlays else (),
            self._write_npmrc(),
            self._pnpm_variables(),
            overlays.enter if overlays else (),
            [f"{copy.original}/{name}" for name in left_out] if copy else (),
        )

    def _inside(self, environments: Collection[str]) -> Iterator[tuple[Overlay, bool]]:
        """Those for which the copy has room, and whether each is worth an overlay."""
        if not (copy := self._bare.copy):
            return
        for name in environments:
            original, target = Path(copy.original, name), Path(copy.copy, name)
            if not (original.is_dir() and target.parent.is_dir() and _is_free(copy, target)):
                continue
            make_folder(Path(copy.copy), name)
            storage = self._storage_for(original)
            is_large = (storage / "changes").exists() or not _is_small(original)
            yield Overlay(original, storage, target), is_large

    def _caches(self) -> list[Cache]:
        wanted = [*caches(self._environ, self._account, self._project.path)]
        wanted += (Cache(Path(store)) for store in self._pnpm_variables().values())
        found = {}
        for cache in wanted:
            folder = cache.folder.resolve()
            if cache.folder.is_absolute() and self._may_replace(folder):
                with suppress(OSError):  # only what exists can be mounted on
                    folder.mkdir(parents=True, exist_ok=True)
                    found[folder] = replace(cache, folder=folder)
        return list(found.values())

    def _may_replace(self, folder: Path) -> bool:
        """Not what holds more than a cache, nor what tasks may write to anyway."""
        project, copy = self._project, self._bare.copy
        holds = (self._state, self._account.resolve())
        writable = (Path(copy.original) if copy else project.path, *project.sandbox_write)
        return not any(path.is_relative_to(folder) for path in holds) and not any(
            folder.is_relative_to(path.resolve()) for path in (*writable, self._state)
        )

    def _kept(self, copy: CopyMount) -> tuple[str, ...]:
        """What the owner hands in from inside the project, if the copy has nothing there."""
        repository = Repository.at(Path(copy.original))
        remotes = filter(is_bare, repository.local_remotes() if repository else ())
        named = (*self._project.sandbox_read, *self._project.sandbox_write, *remotes)
        inside = (real for path in named if copy.replaces(real := os.path.realpath(path)))
        return (*copy.kept, *(real for real in inside if _is_free(copy, Path(copy.on_disk(real)))))

    def _empty(self, cache: Cache) -> Substitute:
        source = self._storage_for(cache.folder) / "own"
        source.mkdir(parents=True, exist_ok=True)
        if (written := cache.written) is None:
            return Substitute(cache.folder, source)
        shown = (entry for entry in cache.folder.iterdir() if entry.name not in written)
        return Substitute(cache.folder, source, tuple(shown))

    async def _copied(self, environment: Path) -> Substitute:
        storage = self._storage_for(environment)
        if not (storage / "own").exists():
            await _copy_folder(environment, storage / "own", storage)
        return Substitute(environment, storage / "own")

    def _write_npmrc(self) -> Path | None:
        if not (owners := self._account / ".npmrc").is_file():
            return None
        self._npmrc.write_text(public_npmrc(owners.read_text("utf-8-sig", "replace")), "utf-8")
        return self._npmrc

    def _pnpm_variables(self) -> dict[str, str]:
        """pnpm cannot link across mounts, and would then start a store inside the project."""
        repository = Repository.around(self._project.path)
        for folder in (self._project.path, *([repository.root] if repository else [])):
            if (folder / "pnpm-lock.yaml").exists():
                listing = plain_content(folder / "node_modules/.modules.yaml", _LARGEST_LISTING)
                used = listing and _PNPM_STORE.search(listing.decode())
                data = self._environ.get("XDG_DATA_HOME") or self._account / ".local/share"
                home = self._environ.get("PNPM_HOME") or f"{data}/pnpm"
                names = ("npm_config_store_dir", "pnpm_config_store_dir")
                return dict.fromkeys(names, used[1] if used else f"{home}/store")
        return {}

    def _storage_for(self, folder: Path) -> Path:
        return self._storage / hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]


def storage_of(task_folder: Path) -> Path:
    """Holds what the task has written to environments and caches."""
    return task_folder / "overlays"


def _stamps(environments: Collection[Path]) -> dict[Path, str]:
    found = {}
    for folder in environments:
        with suppress(OSError):  # the owner may have removed it
            found[folder] = environment_stamp(folder)
    return found


def _topmost(folders: Collection[Path]) -> list[Path]:
    return [f for f in dict.fromkeys(folders) if not any(up in folders for up in f.parents)]


def _is_free(copy: CopyMount, path: Path) -> bool:
    """Missing, or no more than the mount point of an earlier run."""
    if not is_direct(Path(copy.copy), str(path)) or path.is_symlink():
        return False
    if path.is_dir():
        return not any(path.iterdir())
    return not path.exists() or not path.stat().st_size


def _is_small(folder: Path) -> bool:
    """Nothing but links, and the scripts in `.bin`."""
    count = 0
    for parent, below, files in os.walk(folder):
        count += len(below) + len(files)
        plain = any(not Path(parent, name).is_symlink() for name in files)
        if count > _FEW_ENTRIES or (plain and Path(parent).name != ".bin"):
            return False
    return True


async def _copy_folder(original: Path, target: Path, storage: Path) -> None:
    """Whole or not at all, and never by hard links: a write would reach the owner's file."""
    draft = storage / "draft"
    await in_thread(delete, draft)
    storage.mkdir(parents=True, exist_ok=True)
    process = await asyncio.create_subprocess_exec(
        *("cp", "-R", "--preserve=mode,timestamps", "--reflink=auto", original, draft),
        env={"PATH": os.defpath + ":/run/current-system/sw/bin"},
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        _, errors = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        await in_thread(delete, draft)
        raise OSError(errors.decode(errors="replace").partition("\n")[0])
    draft.rename(target)
