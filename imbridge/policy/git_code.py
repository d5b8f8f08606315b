"""The programs that git starts by itself: hooks, filters and drivers."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from imbridge.policy.disk import Disk
from imbridge.policy.scope import is_within

_NAMES_A_PROGRAM = re.compile(
    r".*\.(clean|smudge|process|textconv|command|driver|cmd|external|helper|program|editor|pager"
    r"|fsmonitor|sshcommand|askpass|difffilter)|(alias|pager)\..*"
)
_INCLUDE = re.compile(r"include\.path|includeif\..*\.path")
_DRIVER = re.compile(r"(filter)\.(.+)\.(?:clean|process)|(diff)\.(?:(.+)\.(?:textconv|command))")
_HOOK_OF_READS = "post-index-change"  # `git status` runs it
_LONGEST_HOOK = 100_000


class GitCode:
    """Of the repository whose top folder is `top`, with the account's own settings."""

    def __init__(self, disk: Disk, top: str) -> None:
        self._disk = disk
        self._top = top

    def setting(self, key: str) -> str:
        return next((value for _, name, value in reversed(self._settings) if name == key), "")

    def runs(self, real: str, *, in_copy: bool) -> bool:
        """Whether git runs or obeys that file. In a copy only what a mere read runs counts.

        There the other hooks run with a commit, which is project code, or after a review.
        """
        if in_copy:
            return self._is_run_by([f"{self._hooks_folder}/{_HOOK_OF_READS}"], real)
        if is_within(real, self._hooks_folder) or real in self._configuration_files():
            return True
        commands = (value for _, key, value in self._settings if _NAMES_A_PROGRAM.fullmatch(key))
        return self._is_run_by(list(self._hooks()), real) or self._names(" ".join(commands), real)

    def drivers(self) -> Iterator[tuple[str, str, str]]:
        """Each one's kind ("filter" or "diff"), its name if it has one, and its command."""
        for key, command in {key: value for _, key, value in self._settings}.items():
            if key == "diff.external":
                yield "diff", "", command
            elif match := _DRIVER.fullmatch(key):
                yield match[1] or match[3], match[2] or match[4], command

    def is_used(self, kind: str, name: str) -> bool:
        files = ("ls-files", "--cached", "--others", "--exclude-standard", "--")
        return not name or self._disk.git(self._top, *files, f":(attr:{kind}={name})") != ""

    @cached_property
    def _settings(self) -> list[tuple[str, str, str]]:
        """Each one's file, key and value."""
        listing = self._disk.git(self._top, "config", "--list", "--show-origin", "-z") or ""
        fields = listing.split("\0")
        return [
            (posixpath.join(self._top, origin.removeprefix("file:")), *entry.partition("\n")[::2])
            for origin, entry in zip(fields[::2], fields[1::2], strict=False)
        ]

    @cached_property
    def _hooks_folder(self) -> str:
        named = self._disk.git(self._top, "rev-parse", "--git-path", "hooks")
        named = named or self.setting("core.hookspath") or ".git/hooks"
        return self._disk.resolve(posixpath.join(self._top, named.removesuffix("\n")))

    def _hooks(self) -> Iterator[str]:
        # Husky's are in `_`, and each runs its namesake in the folder above.
        above, name = posixpath.split(self._hooks_folder)
        for folder in (self._hooks_folder, *[above] * (name == "_")):
            yield from (f"{folder}/{n}" for n in self._disk.names(folder) if n[-7:] != ".sample")

    def _configuration_files(self) -> Iterator[str]:
        for file, key, value in self._settings:
            if _INCLUDE.fullmatch(key):
                path = re.sub(r"\A~(?=/)", lambda _: self._disk.home, value)
                yield self._disk.resolve(posixpath.join(posixpath.dirname(file), path))

    def _is_run_by(self, hooks: list[str], real: str) -> bool:
        files = [*map(self._disk.resolve, hooks)]
        texts = (self._disk.content(file, _LONGEST_HOOK) or b"" for file in files)
        return real in files or any(self._names(t.decode(errors="replace"), real) for t in texts)

    def _names(self, script: str, real: str) -> bool:
        name = re.escape(str(Path(real).relative_to(self._top)))
        code = re.sub(r"(?m)^\s*+#.*", "", script)
        return bool(re.search(rf"(?<![\w.-]){name}(?![\w./-])", code))
