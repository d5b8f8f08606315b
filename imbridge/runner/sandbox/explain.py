"""Tells from a failed command's output what was kept from it, and which setting hands that in.

An error's wording alone proves nothing. Each finding also needs the fact behind it: the file is
there and hidden, the owner has the variable, the proxy did hold the host back.
"""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from imbridge.ports.phrase import Phrase, phrase
from imbridge.runner.repository import Repository
from imbridge.runner.sandbox.hosts import Destination, is_local
from imbridge.runner.sandbox.layout import Layout, named_paths
from imbridge.runner.sandbox.logins import LOGINS, Login
from imbridge.runner.sandbox.mounts import Arrangement
from imbridge.runner.sandbox.view import View, Visibility

if TYPE_CHECKING:
    from imbridge.runner.sandbox.egress import Egress

_MOST_CHARACTERS = 16_000
_MOST_PATHS = 200
_READ_ONLY = (Visibility.READ, Visibility.UNLISTED, Visibility.SECRET)


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


_UNWRITABLE = _any_of("read-only file ?system", "EROFS", "resource busy", "EBUSY")
_UNREADABLE = _any_of(
    *("no such file", "permission denied", "ENOENT", "EACCES", "not found", "does not exist"),
    *("(cannot|can't|could not|unable to) (open|read|access|find|cd)", "not accessible"),
)
_UNSET = _any_of(
    *(r"\b(not|isn't|be) (set|defined|found|provided)", r"\b(unset|unbound|undefined|empty)\b"),
    *("KeyError", "missing", "required", r"\bset the\b", "please set"),
)
_UNAUTHORIZED = _any_of(r"\b40[13]\b", "unauthori[sz]ed", "bad credentials")
_PROXY_REFUSED = _any_of("not in allow_hosts", r"(tunnel|proxy).{0,60}\b403\b", "403 from proxy")
_HOST_FAILED = _any_of(r"\bE?403\b", "timed out", "ETIMEDOUT")
_NO_NETWORK = _any_of(
    *("could not resolve host", "failure in name resolution", "network is unreachable"),
    *("EAI_AGAIN", "ENETUNREACH", "UnknownHostException"),
)
_NO_SERVER = _any_of("connection refused", "ECONNREFUSED", "(couldn't|failed to) connect")
_LOOPBACK_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\W{1,4}(?:port[ =])?(\d{2,5})\b")
_QUOTED = re.compile(r"""['"`‘]([^'"`’\n]+)['"`’]""")
_WORD = re.compile(r"""[^\s'"`‘’:;,=<>|&()\[\]]+""")
_BETWEEN_COLONS = re.compile(r"(?<= )[/~][^:\n]{1,500}(?=: )")
_VARIABLE = re.compile(r"\b[A-Z][A-Z\d_]{2,}\b")
_EXPANDED = re.compile(r"\$\{?(\w+)")


@dataclass(frozen=True, slots=True)
class Explainer:
    """Explains a command's failure by what its sandbox kept from it."""

    layout: Layout
    kept_back: Collection[str]  # the owner's variables that `pass_env` could hand in
    view: View | None  # None: there is no bubblewrap
    egress: "Egress | None"
    mounts: Arrangement

    def explain(self, output: str, command: str) -> Phrase | None:
        output, command = output[-_MOST_CHARACTERS:], command[:_MOST_CHARACTERS]
        return next(self._findings(output, command), None)

    def _findings(self, output: str, command: str) -> Iterator[Phrase]:
        if self.egress:
            yield from _held_back(self.egress, output, command)
        if self.view:
            yield from self._unwritable(self.view, output)
            for path in self._paths(_lines(_UNREADABLE, output)):
                yield from _hidden(self.view, path.resolve() if os.path.islink(path) else path)  # noqa: PTH114
                yield from self._not_copied(path)
        yield from self._logged_out(output)
        yield from self._unset(output, command)
        if self.egress:
            yield from _unproxied(self.egress, output, command)

    def _unwritable(self, view: View, output: str) -> Iterator[Phrase]:
        if not (lines := _lines(_UNWRITABLE, output)):
            return
        for path in self._paths(lines):
            access = view.access(path)
            if path in self.mounts.mount_points and "busy" in lines.lower():
                yield phrase(
                    "`{path}` is a mount in the task's copy. It can be emptied and filled again, "
                    "but not removed or renamed.",
                    path=path.name,
                )
            elif access is Visibility.GUARDED:
                yield phrase(
                    "The sandbox keeps `{path}` read-only, because your own tools would later "
                    "run what is in it. No setting changes that.",
                    path=path,
                )
            elif access is Visibility.BRIDGE:
                yield _bridges_own(path)
            elif access in _READ_ONLY and "busy" not in lines.lower():
                there = next(p for p in (path, *path.parents) if os.path.exists(p))  # noqa: PTH110
                if os.access(there, os.W_OK) and not _is_program(path, lines):
                    yield self._read_only(path)

    def _not_copied(self, path: Path) -> Iterator[Phrase]:
        copy = self.mounts.copy
        if copy and path.is_relative_to(copy.copy) and not os.path.lexists(f"{copy.root}{path}"):
            owners = copy.in_sandbox(str(path))
            if self.mounts.leaves_out(owners) and os.path.lexists(owners):
                yield phrase(
                    "`{path}` is not in the task's copy, because git ignores it. To bring it "
                    "along, list it in `.worktreeinclude`, or make it in the project's `setup`.",
                    path=path.relative_to(copy.copy),
                )

    def _read_only(self, path: Path) -> Phrase:
        around = Repository.around(self.layout.project.path)
        if around and not self.mounts.copy and path.is_relative_to(around.git_dir):
            return phrase(
                "The sandbox keeps `{path}` read-only, because it lies outside the project's "
                'folder. To let tasks commit, set `workspace = "worktree"`.',
                path=around.git_dir,
            )
        return phrase(
            "The sandbox does not let commands write to `{path}`. To allow that, add it or its "
            "folder to the project's `sandbox_write`.",
            path=path,
        )

    def _logged_out(self, output: str) -> Iterator[Phrase]:
        for login in LOGINS:
            if re.search(login.complaint, output, re.IGNORECASE):
                findings = self._missing(login)
                yield from map(_forge_needs_no_login, findings) if login.to_forge else findings

    def _missing(self, login: Login) -> Iterator[Phrase]:
        yield from (_withheld(name) for name in login.variables if name in self.kept_back)
        moved = named_paths(self.layout.environ, login.moved_by)
        for store in (*moved, *(self.layout.account / name for name in login.stores)):
            yield from _hidden(self.view, store) if self.view else ()

    def _unset(self, output: str, command: str) -> Iterator[Phrase]:
        names = _VARIABLE.findall(_lines(_UNSET, output))
        if _UNAUTHORIZED.search(output):
            names += _EXPANDED.findall(command)
        yield from (_withheld(name) for name in names if name in self.kept_back)

    def _paths(self, lines: str) -> Iterator[Path]:
        """Whatever could be a path, with those that may hold spaces first."""
        words = [w for form in (_QUOTED, _BETWEEN_COLONS, _WORD) for w in form.findall(lines)]
        for word in list(dict.fromkeys(words))[:_MOST_PATHS]:
            if word.startswith("~/"):
                word = f"{self.layout.account}{word[1:]}"
            if word.strip("/") and word.isprintable():
                folders, copy = self.layout.folders, self.mounts.copy
                start = folders.mounted_at or folders.workspace
                path = os.path.normpath(start / word.rstrip("."))
                yield Path(copy.on_disk(path) if copy else path)


def _lines(wording: re.Pattern[str], output: str) -> str:
    return "\n".join(filter(wording.search, output.splitlines()))


def _is_program(path: Path, lines: str) -> bool:
    """A message begins with who speaks, as in `/bin/sh: 1: cannot create ...`."""
    return f"\n{path}:" in f"\n{lines}" and os.path.isfile(path) and os.access(path, os.X_OK)  # noqa: PTH113


def _hidden(view: View, path: Path) -> Iterator[Phrase]:
    if view.hides(path):
        if view.access(path) is Visibility.BRIDGE:
            yield _bridges_own(path)
        else:
            yield phrase(
                "The sandbox hides `{path}`. To allow it, add it, or just the part that is "
                "needed, to the project's `sandbox_read`.",
                path=path,
            )


def _forge_needs_no_login(finding: Phrase) -> Phrase:
    return phrase(
        "The task needs no login for a pull request: `pr` opens one, and its reviews and failed "
        "checks come back here. For anything else: {finding} But any code that the agent runs "
        "could then use that whole login.",
        finding=finding,
    )


def _bridges_own(path: Path) -> Phrase:
    return phrase(
        "The sandbox hides `{path}`, which is imbridge's own or another task's. No setting "
        "changes that.",
        path=path,
    )


def _withheld(name: str) -> Phrase:
    return phrase(
        "Commands do not get your variable `{name}`. To allow it, add it to the project's "
        "`pass_env`.",
        name=name,
    )


def _held_back(egress: "Egress", output: str, command: str) -> Iterator[Phrase]:
    held = egress.held_back
    named = [wanted for wanted in held if wanted.host in f"{output}\n{command}".lower()]
    if _PROXY_REFUSED.search(output):
        yield from (_unlisted(egress, wanted) for wanted in named or held)
    elif _HOST_FAILED.search(output):
        yield from (_unlisted(egress, wanted) for wanted in named)


def _unproxied(egress: "Egress", output: str, command: str) -> Iterator[Phrase]:
    if _NO_SERVER.search(output):
        ports = {int(port) for port in _LOOPBACK_PORT.findall(f"{output}\n{command}")}
        if unlisted := ports - egress.hosts.on_loopback.keys():
            sockets = psutil.net_connections("tcp")
            serving = {s.laddr.port for s in sockets if s.laddr and s.status == psutil.CONN_LISTEN}
            for port in sorted(unlisted & serving):
                yield _unlisted(egress, Destination("localhost", port))
    if _NO_NETWORK.search(output):
        yield phrase(
            "With `allow_hosts` set, only programs that use `HTTPS_PROXY` reach the network, and "
            "this one did not. For git, use an `https://` remote."
        )


def _unlisted(egress: "Egress", wanted: Destination) -> Phrase:
    needs_port = is_local(wanted.host) or egress.hosts.allows(wanted)
    return phrase(
        "The sandbox did not let the command reach `{host}`. To allow that, add it to the "
        "project's `allow_hosts`.",
        host=wanted if needs_port else wanted.host,
    )
