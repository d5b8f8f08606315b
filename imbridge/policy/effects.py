"""The one path check, for shell commands and file tools alike."""

import os
import posixpath
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

from imbridge.policy import reasons
from imbridge.policy.disk import WalkEntry
from imbridge.policy.findings import Findings
from imbridge.policy.places import Zone, is_account_table, is_disk
from imbridge.policy.scope import TMP, is_within
from imbridge.policy.secret_files import (
    LARGEST_HARMLESS,
    is_harmless,
    is_secret_file,
    may_be_harmless,
)
from imbridge.policy.self_running import is_known_to_run, may_be_settings
from imbridge.ports.phrase import Phrase
from imbridge.ports.publishing import Publish
from imbridge.ports.risk import UNRESOLVED, Effect, Risk

Enters = Callable[[str, bool], bool]
"""Whether a recursive read takes in a name, relative to its root, given if that is a folder."""

_NO_INPUT = ("/dev/null", "/dev/stdin")
_NO_OUTPUT = ("/dev/null", "/dev/stdout", "/dev/stderr")
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]+)/")
_MOST_LISTED = 2000
_LONGEST_PATH = 4096


class Details(TypedDict, total=False):
    """The optional fields of an effect."""

    path: str | None
    host: str | None
    grant: str | None
    below: tuple[str, ...] | None
    guarded: bool
    runs_code: bool
    obscure: bool
    wider_grant: str | None
    trusted: bool
    deletes: bool
    publishes: Publish | None


def everything(name: str, is_folder: bool) -> bool:
    return True


@dataclass(frozen=True, slots=True)
class EffectRecorder:
    """Notes the effects of one simple command, or of one file tool, working in one folder."""

    findings: Findings
    cwd: str
    argv: tuple[str, ...] = ()

    def note(self, risk: Risk, reason: Phrase, **details: Unpack[Details]) -> None:
        self.findings.effects.append(Effect(risk, reason, self.argv, **details))

    def resolve(self, path: str) -> str:
        return self.findings.disk.resolve(posixpath.join(self.cwd, path[:_LONGEST_PATH]))

    def is_folder(self, path: str) -> bool:
        return self.findings.disk.is_folder(self.resolve(path))

    def exists(self, path: str) -> bool:
        return self.findings.disk.has(posixpath.join(self.cwd, path))

    def within(self, folder: str) -> "EffectRecorder":
        return replace(self, cwd=self.resolve(folder))

    def look(self, path: str, *, follows: bool = True) -> None:
        """Names, sizes and times, but no content."""
        for real in self.locate(path, follows=follows):
            self._reach(real, reasons.reads_outside)

    def read(self, path: str, *, any_version: bool = False) -> None:
        """`any_version`: it may be read from git, so what is on the disk says nothing."""
        if path not in _NO_INPUT:
            for real in self.locate(path):
                self.findings.inputs.add(real)
                self._reach(real, reasons.reads_outside)
                if any_version or not self.holds_no_secret(real):
                    self._guard_secret(real, path)

    def holds_no_secret(self, real: str) -> bool:
        """Whatever its name suggests."""
        if not may_be_harmless(self._own_name(real)) or real in self.findings.subjects:
            return False
        content = self.findings.disk.content(real, LARGEST_HARMLESS)
        return content is not None and is_harmless(content.decode(errors="replace"))

    def read_tree(self, path: str, enters: Enters = everything, *, follows: bool = False) -> None:
        self.read(path)
        seen: set[str] = set()
        pending = [real for real in self.locate(path) if self.findings.disk.is_folder(real)]
        while pending:
            if (root := pending.pop()) in seen:
                continue
            seen.add(root)
            for entry in self.below(root, enters):
                if entry.is_link and follows:
                    self.read(link := f"{root}/{entry.name}")
                    pending += [real for real in self.locate(link) if self.is_folder(real)]

    def below(self, root: str, enters: Enters = everything) -> list[WalkEntry]:
        """Check all that a recursive read of the resolved folder `root` would open."""
        places = self.findings.places
        self._refuse_closed_below(root, enters)
        if places.zone(root) not in (Zone.WORKSPACE, Zone.ATTACHMENTS):
            self.guard(reasons.reads_outside, root, below=None)
            return []
        entries = list(
            self.findings.disk.walk(
                root, lambda n, f: not n.endswith(".git/objects") and enters(n, f)
            )
        )
        self.open_all(root, sorted(entry.name for entry in entries if not entry.is_folder))
        return entries

    def open_all(self, root: str, files: list[str]) -> None:
        places = self.findings.places
        listed = tuple(files) if len(files) <= _MOST_LISTED else None
        self.note(Risk.READ, reasons.ONLY_READS, path=places.name(root), below=listed)
        start = self._own_name(root)
        for name in files:
            if is_secret_file(f"{start}/{name}") and not self.holds_no_secret(f"{root}/{name}"):
                self.guard(reasons.opens_secret, f"{root}/{name}")

    def write(self, path: str, *, appends: bool = False, folder: bool = False) -> None:
        if path in _NO_OUTPUT:
            return
        for real in self.locate(path):
            name = self.findings.places.name(real)
            if self._may_change(real, path, reasons.writes_outside):
                self.note(Risk.EDIT, reasons.edits(name), path=name)
                if self._may_be_settings(real) or self._may_be_settings(self._as_named(path)):
                    self.guard(reasons.changes_self_running, real)
                if "/-" in f"/{name}" and not os.path.lexists(real):
                    self.guard(reasons.makes_flag_like, real)
                if _has_other_names(self.findings.disk.actual(real)):
                    self.guard(reasons.edits_hard_link, real)
                # Some programs replace a link instead of following it.
                for link in self.locate(path, follows=False):
                    if self.findings.places.zone(link) is not Zone.WORKSPACE:
                        self.guard(reasons.writes_outside, link)
            if not appends:
                self.findings.subjects.add(real)
            self.findings.disk.will_make(real, folder=folder)

    def delete(self, path: str, *, recursive: bool = False) -> None:
        self.alter(path, reasons.deletes, recursive=recursive, follows=False)

    def alter(
        self, path: str, reason: Callable[[str], Phrase], *, recursive: bool, follows: bool = True
    ) -> None:
        """A change that is never a plain edit."""
        findings = self.findings
        if recursive and self.is_vital(path, follows=follows):
            self.note(Risk.FORBIDDEN, reasons.CATASTROPHIC)
        for real in self.locate(path, follows=follows):
            inside = self._may_change(real, path, reasons.reaches_outside)
            name = findings.places.name(real)
            below: tuple[str, ...] | None = ()
            if recursive and findings.disk.is_folder(real) and not findings.disk.link_target(real):
                self._refuse_closed_below(real, everything)
                below = self._contents(real) if inside else None
            deletes = inside and reason is reasons.deletes and not follows
            reached = [real, *(f"{real}/{each}" for each in below or ())]
            is_own = deletes and below is not None and all(map(findings.is_tasks_own, reached))
            trusted = is_own or (findings.places.is_private_tmp(real) and real != TMP)
            self.note(
                Risk.RISKY, reason(name), path=name, below=below, deletes=deletes, trusted=trusted
            )
            findings.subjects.add(real)
        findings.disk.changed = True

    def is_vital(self, path: str, *, follows: bool = True) -> bool:
        pattern = getattr(path, "pattern", path)
        if posixpath.basename(pattern.rstrip("/")) in ("*", ".*", "**"):
            path, follows = posixpath.dirname(pattern.rstrip("/")) + "/" * ("/" in pattern), True
        places = self.findings.places
        return any(places.is_vital(real) for real in self.locate(path, follows=follows))

    def hand_over(self, word: str, *, guards: bool = True) -> None:
        """A word that a program may take for a path, and do anything with."""
        if len(word) > _LONGEST_PATH or word in _NO_INPUT or word in _NO_OUTPUT:
            return
        for real in self.locate(word):
            places = self.findings.places
            name = places.name(real)
            self.findings.subjects.add(real)
            if not guards:
                if not self._refuse_closed(real):
                    below = None if self.findings.disk.is_folder(real) else ()
                    self.note(Risk.READ, reasons.ONLY_READS, path=name, below=below)
                    if self.findings.disk.has(real):
                        self._guard_secret(real, word)
            elif self._reach(real, reasons.reaches_outside):
                self._guard_secret(real, word)
                if is_known_to_run(name) and not re.match(r"\.?venv|node_modules", name):
                    self.guard(reasons.changes_self_running, real)

    def locate(self, path: str, *, follows: bool = True) -> list[str]:
        """Where a path leads. Some tools drop `x/..` before they follow links, so both count."""
        if socket := _SOCKET.match(path):
            self.note(Risk.UNKNOWN, reasons.contacts(socket[1]), host=socket[1].casefold())
        if UNRESOLVED in path:  # for a rule, it could be any file
            self.note(Risk.READ, reasons.ONLY_READS, path=".", below=None)
        if "\0" in path or len(path) > _LONGEST_PATH:
            self.note(Risk.UNKNOWN, reasons.unclear_syntax(path))
        disk = self.findings.disk
        given = posixpath.join(self.cwd, path[:_LONGEST_PATH])
        resolve = disk.resolve if follows else disk.resolve_folder
        found = [resolve(given)]
        if ".." in path:
            found.append(resolve(disk.normalised(given)))
        # A credential store stays one when its files are links to somewhere else.
        self._refuse_closed(disk.resolve_folder(given))
        self.findings.resolved.update((given, real) for real in found)
        return list(dict.fromkeys(found))

    def _refuse_closed(self, real: str) -> bool:
        zone = self.findings.places.zone(real)
        if zone not in (Zone.CREDENTIALS, Zone.BRIDGE):
            return False
        reason = reasons.touches_bridge if zone is Zone.BRIDGE else reasons.touches_credentials
        name = self.findings.places.name(real)
        self.note(Risk.FORBIDDEN, reason(name), path=name)
        return True

    def _refuse_closed_below(self, root: str, enters: Enters) -> None:
        for closed in self.findings.places.closed_paths:
            if closed != root and is_within(closed, root) and os.path.lexists(closed):
                parts = closed[len(root) :].strip("/").split("/")
                steps = ["/".join(parts[: n + 1]) for n in range(len(parts))]
                if all(enters(s, self.findings.disk.is_folder(f"{root}/{s}")) for s in steps):
                    self._refuse_closed(closed)
                    return

    def _reach(self, real: str, outside: Callable[[str], Phrase]) -> bool:
        if self._refuse_closed(real):
            return False
        if self.findings.places.zone(real) is Zone.OUTSIDE:
            self.guard(outside, real)
            return False
        self.note(Risk.READ, reasons.ONLY_READS, path=self.findings.places.name(real))
        return True

    def _may_change(self, real: str, given: str, outside: Callable[[str], Phrase]) -> bool:
        if is_disk(real) or is_account_table(real):
            self.note(Risk.FORBIDDEN, reasons.CATASTROPHIC)
        if self._refuse_closed(real):
            return False
        if self.findings.places.zone(real) is not Zone.WORKSPACE:
            self.guard(outside, real)
            return False
        self._guard_secret(real, given)
        names = (self._own_name(path) for path in (real, self._as_named(given)))
        if any(map(is_known_to_run, names)) or self._is_run_from(real):
            self.guard(reasons.changes_self_running, real)
        return True

    def _is_run_from(self, real: str) -> bool:
        """By the shell, for a program's name, or by git."""
        findings = self.findings
        if findings.scope.containment:
            return findings.search_path.would_find(real)
        tops = {findings.disk.repository_of(path) for path in (real, findings.places.workspace)}
        return findings.search_path.would_find(real) or any(
            findings.git_code(top).runs(real, in_copy=bool(findings.scope.copy))
            for top in filter(None, tops)
        )

    def _may_be_settings(self, path: str) -> bool:
        name = self._own_name(path)
        beside_package = self.exists(f"{posixpath.dirname(path)}/package.json")
        return not is_secret_file(name) and may_be_settings(name, beside_package=beside_package)

    def _guard_secret(self, real: str, given: str) -> None:
        secret = any(is_secret_file(self._own_name(path)) for path in (real, self._as_named(given)))
        if secret and not self.findings.disk.is_folder(real):
            self.guard(reasons.opens_secret, real)

    def guard(
        self, reason: Callable[[str], Phrase], real: str, below: tuple[str, ...] | None = ()
    ) -> None:
        """The call asks, unless the owner has a rule on this path."""
        places = self.findings.places
        name = places.name(real)
        # All of /tmp takes in what is mounted there.
        trusted = places.is_private_tmp(real) and (real != TMP or below is not None)
        self.note(Risk.RISKY, reason(name), path=name, guarded=True, below=below, trusted=trusted)

    def _as_named(self, given: str) -> str:
        return self.findings.disk.normalised(posixpath.join(self.cwd, given))

    def _own_name(self, path: str) -> str:
        """Without the folders above the workspace, whose names say nothing about it."""
        name = self.findings.places.name(path)
        return posixpath.basename(name) if name.startswith("/") else name

    def _contents(self, folder: str) -> tuple[str, ...] | None:
        names: list[str] = []
        for entry in self.findings.disk.walk(folder, everything):
            if len(names) == _MOST_LISTED:
                return None
            names.append(entry.name)
            if posixpath.basename(entry.name) == ".git":
                self.guard(reasons.changes_self_running, f"{folder}/{entry.name}")
        self.findings.subjects.update(f"{folder}/{name}" for name in names)
        return tuple(sorted(names))


def _has_other_names(path: str) -> bool:
    """A hard link, such as a package manager makes into its store."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return False
    return stat.S_ISREG(status.st_mode) and status.st_nlink > 1
