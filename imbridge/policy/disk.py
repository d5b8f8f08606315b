"""The disk as a command will find it: what is there now, and what its own line puts there."""

import functools
import os
import posixpath
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from imbridge.common.own_programs import own_path
from imbridge.common.plain_files import plain_content
from imbridge.policy.scope import CopyMount, is_within

_MOST_LINKS = 40
_MOST_ENTRIES = 300_000
_MOST_RECOPIED = 500  # of the files that the line itself makes: each `cp -r` can double them
_SECONDS = 10
_GIT_PATH = f"{os.defpath}:/usr/local/bin:/opt/homebrew/bin:/run/current-system/sw/bin"
_GIT_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "none"}
_MOVES_GIT_SETTINGS = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")


class TooManyFiles(Exception):
    """A call covers more files than the policy will look at."""


class WalkEntry(NamedTuple):
    """A file, folder or link that a walk has found."""

    name: str  # relative to where the walk began
    is_folder: bool
    is_link: bool


class Disk:
    """Resolved paths are those of this machine, also where the sandbox has a copy elsewhere."""

    def __init__(
        self,
        mount: CopyMount | None = None,
        substitutes: Mapping[str, str] | None = None,
        home: str = "",
    ) -> None:
        self.home = home
        self._mount = mount
        self._substitutes = substitutes or {}
        self.changed = False  # the line has made, moved or removed something so far
        self._made: dict[str, dict[str, bool]] = {}  # folder -> name -> is it a folder?
        self._links: dict[str, str | None] = {}
        self._git = functools.cache(_run_git)
        self._entries_left, self._recopies_left = _MOST_ENTRIES, _MOST_RECOPIED
        self._deadline = time.monotonic() + _SECONDS

    def will_make(self, path: str, *, folder: bool = False, link_to: str | None = None) -> None:
        self.changed = True
        if link_to:
            self._links[path] = link_to
        while path != "/" and not os.path.lexists(self.actual(path)):
            path, name = posixpath.split(path)
            made = self._made.setdefault(path, {})
            made[name] = folder or made.get(name, False)
            folder = True

    def will_copy(self, path: str) -> None:
        self._recopies_left -= self.will_be_made(path)
        self._check_limits()

    def to_be_made(self) -> list[str]:
        return [f"{folder}/{name}" for folder, names in self._made.items() for name in names]

    def will_be_made(self, path: str) -> bool:
        return posixpath.basename(path) in self._made.get(posixpath.dirname(path), {})

    def resolve(self, path: str) -> str:
        """As the kernel would, but never through /proc, which differs for each process."""
        self._check_limits()  # here, since nearly every step of a call resolves a path
        pending = path.split("/")[::-1]
        at, links = "/", 0
        while pending:
            part = pending.pop()
            if part in ("", ".", ".."):
                at = posixpath.dirname(at) if part == ".." else at
                continue
            here = posixpath.join(at, part)
            if here == "/proc":
                return "/".join([here, *(p for p in pending[::-1] if p not in ("", "."))])
            if self._mount and here == self._mount.copy:
                at = self._mount.original
            elif links < _MOST_LINKS and (target := self.link_target(self._on_disk(here))):
                links += 1
                pending += target.split("/")[::-1]
                at = "/" if target.startswith("/") else at
            else:
                at = here
        return self._on_disk(at)

    def normalised(self, path: str) -> str:
        """With `x/..` dropped, and no link followed."""
        if self._mount:
            path = self._mount.in_sandbox(path)
        return self._on_disk(posixpath.normpath(path))

    def actual(self, real: str) -> str:
        """Where this process finds what a command would, overlays included."""
        mount = self._mount
        if mount and is_within(real, mount.copy):
            return mount.root + real
        folder = real if self._substitutes else ""
        while folder and folder not in self._substitutes:  # the innermost decides
            folder = folder.rpartition("/")[0]
        return self._substitutes[folder] + real[len(folder) :] if folder else real

    def _on_disk(self, path: str) -> str:
        return self._mount.on_disk(path) if self._mount else path

    def resolve_folder(self, path: str) -> str:
        """Where the name itself is, even if it is a link."""
        folder, name = posixpath.split(path)
        if name in ("", ".", ".."):
            return self.resolve(path)
        real = f"{self.resolve(folder).rstrip('/')}/{name}"
        return self._on_disk(self._mount.in_sandbox(real)) if self._mount else real

    def link_target(self, path: str) -> str | None:
        if path not in self._links:
            try:
                self._links[path] = os.readlink(self.actual(path))  # noqa: PTH115
            except (OSError, ValueError):
                self._links[path] = None
        return self._links[path]

    def has(self, path: str) -> bool:
        real = self.resolve_folder(path)
        moved = self._mount or self._substitutes
        if os.path.lexists(self.actual(real) + "/" * path.endswith("/") if moved else path):
            return True
        return self.is_folder(real) if path.endswith("/") else self.will_be_made(real)

    def is_folder(self, real: str) -> bool:
        folder, name = posixpath.split(real)
        made = self._made.get(folder, {}).get(name, False)
        return made or os.path.isdir(self.actual(real))  # noqa: PTH112

    def can_enter(self, path: str) -> bool:
        """Each step must be there: `missing/..` leads nowhere."""
        if not (self._mount or self._substitutes):
            return os.path.isdir(path) and os.access(path, os.X_OK)  # noqa: PTH112
        parts = path.split("/")
        turns = ("/".join(parts[:n]) or "/" for n, part in enumerate(parts) if part == "..")
        folders = (self.actual(self.resolve(step)) for step in (*turns, path))
        return all(os.access(f"{folder}/.", os.X_OK) for folder in folders)

    def names(self, folder: str) -> list[str]:
        return [entry.name for entry in self._list(folder)]

    def walk(self, root: str, enters: Callable[[str, bool], bool]) -> Iterator[WalkEntry]:
        """Whatever `enters(name, is_folder)` accepts below `root`. Links are not followed."""
        pending = [""]
        while pending:
            prefix = pending.pop()
            for name, is_folder, is_link in self._list(posixpath.join(root, prefix)):
                if enters(prefix + name, is_folder):
                    yield WalkEntry(prefix + name, is_folder, is_link)
                    if is_folder:
                        pending.append(f"{prefix}{name}/")

    def _list(self, folder: str) -> list[WalkEntry]:
        folder = folder.rstrip("/") or "/"
        entries = [
            WalkEntry(name, is_folder, bool(self._links.get(posixpath.join(folder, name))))
            for name, is_folder in self._made.get(folder, {}).items()
        ]
        self._entries_left -= len(entries)
        try:
            with os.scandir(self.actual(folder)) as listing:
                for e in listing:
                    entries.append(
                        WalkEntry(e.name, e.is_dir(follow_symlinks=False), e.is_symlink())
                    )
                    self._entries_left -= 1
                    if self._entries_left < 0:
                        break
        except (OSError, ValueError):
            pass  # what cannot be listed here cannot be listed by the command
        self._check_limits()
        return entries

    def _check_limits(self) -> None:
        if min(self._entries_left, self._recopies_left) < 0 or time.monotonic() > self._deadline:
            raise TooManyFiles

    def content(self, real: str, limit: int) -> bytes | None:
        return plain_content(self.actual(real), limit, follow=False)

    def repository_of(self, real: str) -> str | None:
        """The nearest folder that has a `.git`."""
        folders = map(str, (Path(real), *Path(real).parents))
        return next((f for f in folders if os.path.lexists(self.actual(f"{f}/.git"))), None)

    def ignored(self, folder: str) -> frozenset[str]:
        """What the .gitignore files leave out below `folder`, relative to it. Nothing if unsure."""
        options = ["--others", "--ignored", "--directory", "--exclude-per-directory=.gitignore"]
        return frozenset(() if self.changed else self._git_files(folder, *options) or ())

    def tracked(self, folder: str, pathspecs: Sequence[str]) -> list[str] | None:
        return self._git_files(folder, "--", *pathspecs)

    def git(self, folder: str, *arguments: str, stdin: str = "") -> str | None:
        """None if it fails. It runs outside the sandbox, so ask nothing that starts a program."""
        self._check_limits()
        return self._git(folder, self.home, arguments, stdin)

    def _git_files(self, folder: str, *options: str) -> list[str] | None:
        if (listing := self.git(folder, "ls-files", "-z", *options)) is None:
            return None
        return [name.rstrip("/") for name in listing.split("\0") if name]


def _run_git(folder: str, home: str, arguments: tuple[str, ...], stdin: str) -> str | None:
    # The configuration could make plumbing start only a monitor or a transport.
    no_monitor = ("-c", "core.fsmonitor=false") if arguments[0] != "config" else ()
    moved = {name: os.environ[name] for name in _MOVES_GIT_SETTINGS if name in os.environ}
    env = {**_GIT_ENVIRONMENT, "PATH": own_path(_GIT_PATH)}
    try:
        done = subprocess.run(
            ["git", *no_monitor, *arguments],
            cwd=Path(folder),
            env={**env, "HOME": home, **moved} if home else env,
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=_SECONDS / 2,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise TooManyFiles from None
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout)
