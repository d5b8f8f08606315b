"""File operations that git does not do for a copy."""

import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

_IN_THE_WAY_OR_GONE = (errno.EEXIST, errno.ENOTDIR, errno.ELOOP, errno.ENOENT)


def stamps(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """For each path that exists, a mark that changes with the file and that `carry` keeps."""
    found = {}
    for path in paths:
        with suppress(OSError):
            info = os.lstat(f"{root}/{path}")
            size = 0 if stat.S_ISLNK(info.st_mode) else info.st_size  # see `inward_link`
            found[path] = f"{info.st_mode} {size} {info.st_mtime_ns}"
    return found


def inward_link(link: Path, project: Path) -> str | None:
    """The relative form of an absolute link into the project, which would lead out of a copy."""
    if not link.is_symlink() or not (target := link.readlink()).is_absolute():
        return None
    for spelling in (Path(os.path.normpath(target)), Path(os.path.realpath(target))):
        if spelling.is_relative_to(project):
            return os.path.relpath(spelling, link.parent)
    return None


def is_direct(root: Path, path: str) -> bool:
    """Whether no link lies on the way from `root`, which is resolved, to `path`."""
    folder = (root / path).parent
    return os.path.realpath(folder) == str(folder)


def drop_outdated(copy: Path, carried: Mapping[str, str], wanted: Mapping[str, str]) -> list[str]:
    """Delete carried files that the owner has changed or deleted, unless the agent did too."""
    outdated = (path for path, stamp in carried.items() if wanted.get(path) != stamp)
    untouched = [path for path, stamp in stamps(copy, outdated).items() if carried[path] == stamp]
    for path in untouched:
        discard(copy, path)
    return untouched


def carry(project: Path, copy: Path, paths: Iterable[str]) -> list[str]:
    """Copy files that are in no commit, and name those. Whatever is in their place stays."""
    done, draft = [], copy.with_name("carried.draft")
    for path in paths:
        try:
            with _folder_of(copy, path, create=True) as folder:
                _copy_file(project / path, folder, project, draft)
        except OSError as error:
            if error.errno not in _IN_THE_WAY_OR_GONE:
                raise
        else:
            done.append(path)
    return done


def discard(copy: Path, path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError), _folder_of(copy, path) as folder:
        os.unlink(Path(path).name, dir_fd=folder)


def make_folder(copy: Path, path: str) -> None:
    with _folder_of(copy, f"{path}/", create=True):
        pass


def clear_way(root: Path, path: str) -> None:
    """Remove a link at `path` or on the way to it."""
    for step in reversed((Path(path), *Path(path).parents)):
        if (root / step).is_symlink():
            discard(root, str(step))


def open_inside(copy: Path, path: str) -> BinaryIO:
    """A regular file that the agent could have replaced by a link or a pipe."""
    with _folder_of(copy, path) as folder:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        handle = os.open(Path(path).name, flags, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(handle).st_mode):
        os.close(handle)
        raise OSError(errno.EINVAL, "Not a regular file", path)
    return os.fdopen(handle, "rb")


def write_inside(copy: Path, path: str, content: bytes) -> None:
    """Whole or not at all."""
    draft = f"{Path(path).name}.draft"
    with _folder_of(copy, path, create=True) as folder:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
        with open(draft, "xb", opener=partial(os.open, mode=0o644, dir_fd=folder)) as file:
            file.write(content)
        os.rename(draft, Path(path).name, src_dir_fd=folder, dst_dir_fd=folder)


def _copy_file(source: Path, folder: int, project: Path, draft: Path) -> None:
    info, name = source.lstat(), source.name
    if stat.S_ISLNK(info.st_mode):
        os.symlink(inward_link(source, project) or source.readlink(), name, dir_fd=folder)
    else:
        draft.unlink(missing_ok=True)
        try:
            shutil.copy(source, draft)
            os.link(draft, name, dst_dir_fd=folder)  # so that it is never there in part
        finally:
            draft.unlink(missing_ok=True)
    os.utime(name, ns=(info.st_atime_ns, info.st_mtime_ns), dir_fd=folder, follow_symlinks=False)


@contextmanager
def _folder_of(copy: Path, path: str, *, create: bool = False) -> Iterator[int]:
    """Opened step by step, so that no link of the agent's leads out of the copy."""
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    with ExitStack() as opened:
        opened.callback(os.close, folder := os.open(copy, flags))
        for name in path.split("/")[:-1]:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            opened.callback(os.close, folder := os.open(name, flags, dir_fd=folder))
        yield folder


def empty(folder: Path) -> None:
    """Keep the folder itself, which may be mounted in a sandbox."""
    for parent, below, _ in os.walk(folder):
        for path in (Path(parent, name) for name in below):
            if not os.access(path, os.R_OK | os.W_OK | os.X_OK) and not path.is_symlink():
                path.chmod(stat.S_IRWXU)  # some tools leave read-only folders
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def delete(folder: Path) -> None:
    if folder.is_dir() and not folder.is_symlink():
        empty(folder)
        folder.rmdir()
