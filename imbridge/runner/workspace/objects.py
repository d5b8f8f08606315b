"""The git objects that a copy starts from. They lie beside it, and are read-only in the sandbox.

They are hard links to the owner's where the disk allows, and otherwise a pack of just what the
copy's refs reach. Either way the owner may prune anything, and nothing is written on their side.
"""

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from imbridge.runner.repository import Repository
from imbridge.runner.workspace.files import open_inside
from imbridge.runner.workspace.git import OwnerGit, terminated
from imbridge.util.background import in_thread

_NO_LINKS = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.EOPNOTSUPP, errno.EROFS)
_OBJECT_FILE = re.compile(r"[0-9a-f]{38,64}|(?!tmp|\.).*\.(pack|promisor|idx)")
_LARGE_FILES = "lfs/objects"
_LINK_ROUNDS = 5  # `git gc` may move objects from under a listing


@dataclass(frozen=True, slots=True)
class ObjectStore:
    """The folder of git objects that a copy starts from."""

    folder: Path

    @classmethod
    def of(cls, task_folder: Path, prefix: str) -> "ObjectStore":
        name = hashlib.sha256(os.fsencode(prefix)).hexdigest()[:12]
        return cls(all_stores(task_folder) / name)

    @property
    def objects(self) -> Path:
        return self.folder / "objects"

    def behind(self, git: OwnerGit) -> OwnerGit:
        """Git that reads the owner's objects, and writes new ones here."""
        (self.objects / "pack").mkdir(parents=True, exist_ok=True)
        owners = re.sub(r'["\\]', r"\\\g<0>", str(git.repository.common_dir / "objects"))
        return git.with_config({"lfs.storage": str(self.folder / "lfs")}).with_env(
            GIT_OBJECT_DIRECTORY=str(self.objects), GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{owners}"'
        )

    async def fill(self, git: OwnerGit, commits: Collection[str], *, link: bool = True) -> None:
        """Afterwards it holds all that `commits` reach. Without `link`, it holds nothing else."""
        if link:
            try:
                await in_thread(self._link, git.repository)
                return
            except OSError as error:
                if error.errno not in _NO_LINKS:
                    raise
        await self._pack(git, commits)

    def _link(self, owners: Repository) -> None:
        for _ in range(_LINK_ROUNDS):
            with suppress(FileNotFoundError):
                for objects in _with_alternates(owners.common_dir / "objects"):
                    # Packs come last, because that is where loose objects go.
                    for folder in (*objects.glob("[0-9a-f][0-9a-f]"), objects / "pack"):
                        _link_files(folder, self.objects / folder.name)
                break
        for folder in owners.common_dir.glob(f"{_LARGE_FILES}/*/*"):
            _link_files(folder, self.folder / folder.relative_to(owners.common_dir))

    async def _pack(self, git: OwnerGit, commits: Collection[str]) -> None:
        listing, owners = self.folder / "packed", git.repository
        before = listing.read_text().split() if listing.exists() else []
        git = self.behind(git)
        wanted = await git.existing(commits)
        name = await git.text(
            *("pack-objects", "--revs", "-q", "--non-empty", "--missing=allow-promisor"),
            str(self.objects / "pack/pack"),
            stdin=terminated([*wanted, *(f"^{c}" for c in await git.existing(before))], "\n"),
        )
        if name and any(owners.common_dir.glob("objects/pack/*.promisor")):
            (self.objects / f"pack/pack-{name}.promisor").touch()
        if (owners.common_dir / _LARGE_FILES).is_dir():
            used = await git.find("lfs", "ls-files", "--long", next(iter(commits))) or ""
            for oid in re.findall(r"(?m)^[0-9a-f]{64}", used):
                path = f"{_LARGE_FILES}/{oid[:2]}/{oid[2:4]}/{oid}"
                with suppress(FileNotFoundError), (owners.common_dir / path).open("rb") as file:
                    await in_thread(_store_large_file, file, self.folder / path)
        listing.write_text("\n".join({*before, *wanted}))


def all_stores(task_folder: Path) -> Path:
    return task_folder / "settings/git"


def missing_large_files(git_dir: Path, owners: Repository) -> list[str]:
    """Git LFS keeps their content outside the commits."""
    names = (file.relative_to(git_dir) for file in git_dir.glob(f"{_LARGE_FILES}/*/*/*"))
    return [str(name) for name in names if not (owners.common_dir / name).exists()]


def deliver_large_files(git_dir: Path, owners: Repository) -> None:
    for name in missing_large_files(git_dir, owners):
        with open_inside(git_dir, name) as file:
            _store_large_file(file, owners.common_dir / name)


def _store_large_file(file: BinaryIO, target: Path) -> None:
    """Only under the name that its content gives it."""
    if target.exists() or not re.fullmatch("[0-9a-f]{64}", target.name):
        return
    draft = target.parents[3] / "tmp" / f"imbridge-{os.urandom(8).hex()}"
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("w+b") as written:
            shutil.copyfileobj(file, written)
            written.seek(0)
            digest = hashlib.file_digest(written, "sha256").hexdigest()
        if digest == target.name:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(target)
    finally:
        draft.unlink(missing_ok=True)


def _with_alternates(objects: Path, depth: int = 5) -> Iterator[Path]:
    yield objects
    listing = objects / "info/alternates"
    if depth and listing.is_file():
        for line in os.fsdecode(listing.read_bytes()).splitlines():
            if line and (objects / line).is_dir():
                yield from _with_alternates(objects / line, depth - 1)


def _link_files(source: Path, target: Path) -> None:
    if not source.is_dir():
        return
    target.mkdir(parents=True, exist_ok=True)
    new = {*os.listdir(source)} - {*os.listdir(target)}  # noqa: PTH208
    # Git takes a pack for complete once it has an index.
    for name in sorted(filter(_OBJECT_FILE.fullmatch, new), key=lambda n: n.endswith(".idx")):
        os.link(f"{source}/{name}", f"{target}/{name}")
