"""What has been found out about one call so far."""

import functools
import hashlib
import os
import stat
from collections.abc import Iterable

from imbridge.policy.disk import Disk
from imbridge.policy.git_code import GitCode
from imbridge.policy.places import Places
from imbridge.policy.scope import TMP, Scope, is_within
from imbridge.policy.search_path import SearchPath
from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.risk import Effect, Risk

_MOST_MADE = 2000  # that are remembered of one call
_HASHED_BYTES = 16_000_000  # in all; past that, files are known by size and time


class Findings:
    """The effects of one call, and the files that they depend on."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.places = Places(scope)
        self.disk = Disk(scope.mount, _substitutes(scope, self.places), self.places.home)
        self.search_path = SearchPath(scope.program_folders, self.disk)
        self.git_code = functools.cache(functools.partial(GitCode, self.disk))
        self.effects: list[Effect] = []
        self.resolved: set[tuple[str, str]] = set()  # each path as given, and where it led
        self.subjects: set[str] = set()  # files that it runs, rewrites or deletes
        self.inputs: set[str] = set()  # files that it reads
        self.moved: set[str] = set()  # where it moves something from, and to

    def is_tasks_own(self, real: str) -> bool:
        """Made by this very line, or in a copy and not in the owner's folder."""
        if any(is_within(real, path) for path in self.moved):
            return False
        mount = self.scope.mount
        if self.disk.will_be_made(real):
            return True
        if not (mount and is_within(real, mount.copy) and self.disk.has(real)):
            return False
        return not os.path.lexists(mount.in_sandbox(real))

    def makes(self) -> tuple[str, ...]:
        return self._in_workspace(self.disk.to_be_made())[:_MOST_MADE]

    def moves(self) -> tuple[str, ...]:
        return self._in_workspace(sorted(self.moved))

    def _in_workspace(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in map(self.places.name, paths) if not name.startswith("/"))

    def fingerprint(self) -> str:
        """A log that is read or added to may grow while a card waits; a script or an upload not."""
        files = set(self.subjects)
        if any(e.risk > Risk.READ and (e.runs_code or e.host) for e in self.effects):
            files |= self.inputs
        digest = hashlib.sha256(ascii(sorted(self.resolved)).encode())
        budget = _HASHED_BYTES
        for path in sorted(files):
            state, size = self._state(path, budget)
            budget -= size
            digest.update(ascii((path, state)).encode())
        return digest.hexdigest()

    def _state(self, path: str, budget: int) -> tuple[object, int]:
        try:
            status = os.lstat(self.disk.actual(path))
            if stat.S_ISDIR(status.st_mode):
                return "folder", 0
            if not stat.S_ISREG(status.st_mode):
                return (status.st_mode, status.st_ino), 0
            private = self.places.is_closed(path) or is_secret_file(path)
            if private or (content := self.disk.content(path, budget)) is None:
                return (status.st_size, status.st_mtime_ns, status.st_ctime_ns), 0
            return hashlib.sha256(content).digest(), len(content)
        except (OSError, ValueError):
            return None, 0


def _substitutes(scope: Scope, places: Places) -> dict[str, str]:
    """The task's /tmp is a folder elsewhere, but for what the sandbox mounts inside it."""
    if not (containment := scope.containment):
        return {}
    named = (*scope.readable, *containment.readable, *containment.writable)
    mounted = (*map(places.real_path, named), places.home, places.top, *places.closed_paths)
    return {
        **{path: path for path in mounted if is_within(path, TMP)},
        **containment.substitutes,
        TMP: str(containment.tmp),
    }
