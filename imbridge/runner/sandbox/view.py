"""The file system as a sandboxed program sees it, and the bubblewrap options that build it."""

import os
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import Path

from imbridge.common.links import follow
from imbridge.policy.scope import CopyMount, is_within
from imbridge.runner.sandbox.probe import ISOLATION, WHOLE_ROOT

_MOST_NEIGHBOURS = 200  # each takes a mount, and bubblewrap slows with the square of their number
# Package managers that would abort on an unreadable file carry on with an empty one.
_EMPTY_NOT_UNREADABLE = (".npmrc",)


class Visibility(Enum):
    """How a path appears in the sandbox."""

    READ = auto()
    WRITE = auto()
    GUARDED = auto()  # read-only inside something writable
    SUBSTITUTE = auto()  # looks like the real folder, and what is written stays with the task
    PRIVATE = auto()  # an empty, writable folder in place of the real one
    UNLISTED = auto()  # hidden, but for what programs need
    SECRET = auto()  # hidden unless the owner hands it in
    BRIDGE = auto()  # hidden, whatever the settings say


_HIDDEN = (Visibility.UNLISTED, Visibility.SECRET, Visibility.BRIDGE)
_COVERED = (Visibility.PRIVATE, *_HIDDEN)


class View:
    """Rules about real paths, of which the deepest over a path decides."""

    def __init__(
        self, copy: CopyMount | None = None, otherwise: Visibility = Visibility.READ
    ) -> None:
        self._copy = copy
        self._sources: dict[str, str] = {}  # what is shown in place of a path
        self._rules: dict[str, Visibility] = {"/": otherwise}
        self._links: dict[str, str] = {}
        self._scratch: dict[str, Path] = {}

    def access(self, path: Path | str) -> Visibility:
        return self._rules[self._ruling(os.path.realpath(path))]

    def hides(self, path: Path) -> bool:
        """Whether it exists, and nothing of it is shown."""
        real = os.path.realpath(path)
        if self._rules.get(real) is Visibility.PRIVATE or self.access(real) not in _COVERED:
            return False
        shown = (rule for rule, access in self._rules.items() if access not in _COVERED)
        return os.path.exists(real) and not any(real in _ancestors(rule) for rule in shown)  # noqa: PTH110

    def cover(self, paths: Iterable[Path], access: Visibility) -> None:
        # Few exist, and resolving is slow. Path.exists would raise if it may not look.
        for real in map(os.path.realpath, filter(os.path.exists, paths)):
            if not self._is_replaced(real):
                self._rules[real] = access

    def substitute_folder(self, path: Path, source: Path) -> None:
        if self.access(path) in (
            Visibility.READ,
            Visibility.PRIVATE,
            Visibility.UNLISTED,
            Visibility.SUBSTITUTE,
        ):
            self._rules[str(path)], self._sources[str(path)] = Visibility.SUBSTITUTE, str(source)

    def scratch(self, path: str, source: Path) -> None:
        """A writable folder in place of an unlisted one, such as /tmp."""
        self._scratch[path] = source

    def substitute(self, path: Path | str, source: Path | str) -> None:
        """Show another file there, read-only."""
        real, links = follow(str(path))
        self._links |= links
        self._rules[real], self._sources[real] = Visibility.READ, str(source)

    def shown_below(self, folder: Path) -> list[str]:
        return [path for path in self._mounts() if str(folder) in _ancestors(path)]

    def replace_file(self, file: Path, source: Path) -> None:
        """Show another file in the place of one that is hidden."""
        if self.access(file) is Visibility.SECRET:
            self._sources[os.path.realpath(file)] = str(source)

    def keep_original(self, paths: Iterable[Path]) -> None:
        """Show the owner's own, read-only, where the task could otherwise write its version."""
        for real, _ in self._trusted(paths):
            if self.access(real) is Visibility.SUBSTITUTE or (
                self._is_replaced(real) and self._copy and real != self._copy.original
            ):
                self._rules[real] = Visibility.READ

    def grant(
        self, paths: Iterable[Path], access: Visibility, *, inside_bridge: bool = False
    ) -> None:
        """Hand in paths, hidden ones too. Reading never takes away the right to write."""
        for real, links in self._trusted(paths):
            ruling = self._ruling(real)
            now = self._rules[ruling]
            if now is Visibility.BRIDGE and (ruling == real or not inside_bridge):
                continue
            self._links |= links
            if self._is_replaced(real):
                continue
            if now not in (access, Visibility.WRITE) or (self._copy and real in self._copy.kept):
                self._rules[real] = access

    def keep_visible(self, paths: Iterable[Path]) -> None:
        """Keep paths in sight although they lie in a covered folder. This uncovers no secret."""
        for real, links in self._trusted(paths):
            self._links |= links
            now = self._rules[self._ruling(real)]
            unseen = real not in self._rules and now in (Visibility.PRIVATE, Visibility.UNLISTED)
            if unseen and not self._is_replaced(real):
                self._rules[real] = Visibility.READ

    def guard(self, paths: Iterable[Path]) -> None:
        for path in paths:
            real = os.path.realpath(path)
            writable = os.path.exists(path) and self.access(real) is Visibility.WRITE  # noqa: PTH110
            if writable and not self._is_replaced(real):
                self._rules[real] = Visibility.GUARDED

    def options(self) -> list[str]:
        mounts = self._mounts()
        links = {
            link: target
            for link, target in self._links.items()
            if link not in self._rules
            and self._above(link) in _COVERED
            and not self._is_replaced(link)
        }
        self._rebuild_folders(mounts, links)
        places = {self._copy.in_sandbox(path) if self._copy else path: path for path in mounts}
        if self._copy:
            places[self._copy.original] = self._copy.copy
            links[self._copy.copy] = self._copy.original
        options, sealed = self._base_options([*places, *links])
        for place, path in sorted(places.items()):
            access, source = mounts[path], self._sources.get(path, path)
            if access in (Visibility.WRITE, Visibility.SUBSTITUTE):
                options += ("--dev-bind" if path.startswith("/dev/") else "--bind", source, place)
            elif access not in _COVERED or source != path:
                kind = "--ro-bind-try" if access is Visibility.READ else "--ro-bind"
                options += (kind, source, place)
            elif os.path.isdir(path):  # noqa: PTH112
                options += ("--tmpfs", path)
                sealed += ("--remount-ro", path) if access in _HIDDEN else ()
            else:
                empty = path.endswith(_EMPTY_NOT_UNREADABLE)
                options += ("--dev-bind" if empty else "--ro-bind", os.devnull, path)
        for link, target in links.items():
            options += ("--symlink", target, link)
        return options + sealed

    def _base_options(self, shown: list[str]) -> tuple[list[str], list[str]]:
        """The options that come first, and those that come last."""
        if self._rules["/"] is Visibility.READ:
            return [*WHOLE_ROOT, *ISOLATION], []
        options, sealed = [*ISOLATION], ["--remount-ro", "/"]
        for folder, source in self._scratch.items():
            options += ("--bind", str(source), folder)
            # Bubblewrap makes mount points through links, which a command could plant here.
            below = (Path(path).relative_to(folder) for path in shown if folder in _ancestors(path))
            for name in sorted({path.parts[0] for path in below}):
                if (source / name).is_symlink():
                    (source / name).unlink()
                if (top := f"{folder}/{name}") not in shown:
                    options += ("--tmpfs", top)
                    sealed += ("--remount-ro", top)
        return options, sealed

    def _rebuild_folders(self, mounts: dict[str, Visibility], links: dict[str, str]) -> None:
        """Rebuild a hidden file's folder, because a mount on a file falls off when it is saved."""
        folders = {
            Path(path).parent
            for path, access in self._rules.items()
            if access in _HIDDEN and self._above(path) is Visibility.READ and os.path.isfile(path)  # noqa: PTH113
        }
        for folder in folders:
            if not (folder.name and os.access(folder, os.R_OK)):
                continue
            if len(entries := list(folder.iterdir())) <= _MOST_NEIGHBOURS:
                mounts[str(folder)] = Visibility.SECRET
                for entry in entries:
                    if os.path.islink(entry):  # noqa: PTH114
                        links[str(entry)] = str(entry.readlink())
                    elif os.path.exists(entry):  # noqa: PTH110
                        mounts.setdefault(str(entry), Visibility.READ)

    def _mounts(self) -> dict[str, Visibility]:
        mounts: dict[str, Visibility] = {}
        for path, access in self._rules.items():
            above = self._above(path)
            if path == "/" or (access in _HIDDEN and above in _COVERED):
                continue
            mounts[path] = access
            if above is Visibility.WRITE:
                # A mount point cannot be renamed, so nothing can be swapped in on the way here.
                for folder in _ancestors(path):
                    if folder in self._rules or self._is_replaced(folder):
                        break
                    mounts[folder] = Visibility.WRITE
        return mounts

    def _trusted(self, paths: Iterable[Path]) -> Iterator[tuple[str, dict[str, str]]]:
        """Existing paths, unless the way to one has a link that an agent could have planted."""
        for path in paths:
            if os.path.exists(path):  # noqa: PTH110
                real, links = follow(str(path))
                if not any(
                    self._above(link) in (Visibility.WRITE, Visibility.GUARDED) for link in links
                ):
                    yield real, links

    def _is_replaced(self, real: str) -> bool:
        """Whether the copy is mounted over it, so that no rule about the owner's file applies."""
        copy = self._copy
        return bool(copy and copy.replaces(real) and not is_within(real, copy.copy))

    def _ruling(self, real: str) -> str:
        return next(path for path in (real, *_ancestors(real)) if path in self._rules)

    def _above(self, real: str) -> Visibility:
        return self._rules[self._ruling(real.rpartition("/")[0] or "/")]


def _ancestors(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
    yield "/"
