"""The owner's git configuration, and the part of it that a copy gets."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from imbridge.runner.repository import Repository
from imbridge.runner.workspace.git import OwnerGit

BRIDGE_NAME, BRIDGE_EMAIL = "imbridge", "imbridge@localhost"

Setting = tuple[str, str]

# A conditional include may have set these for the project's place, which need not be the copy's.
_BY_PLACE = re.compile(r"(user|gpg|commit)\..*|tag\.gpgsign|core\.(sshcommand|hookspath)")
_BY_BRANCH = re.compile(r"includeif\.onbranch:.*\.path")
_NOT_FOR_A_COPY = re.compile(
    r"core\.(bare|worktree|fsmonitor|splitindex|logallrefupdates)|(include|includeif)\..*"
    r"|extensions\.(worktreeconfig|refstorage|relativeworktrees)|remote\..*\.mirror|lfs\.storage"
    r"|(filter|diff|merge)\.git-crypt.*"  # its key stays with the owner
)
# What ordinary git commands write. None of it names a program.
_THE_TASKS_OWN = re.compile(
    r"branch\..*\.(remote|merge|rebase|pushremote|description)|pull\.(rebase|ff)"
    r"|remote\..*\.(url|pushurl|fetch|tagopt|prune|promisor|partialclonefilter)"
    r"|remote\.pushdefault|push\.(default|autosetupremote)|submodule\.(.*\.)?(url|active)"
    r"|core\.sparsecheckout(cone)?|lfs\.(repositoryformatversion|.*\.(access|locksverify))"
)
# Any other setting may hold a token, as `http.extraHeader` and `github.token` do.
_WITHOUT_LOGINS = re.compile(
    r"(user|author|committer|commit|tag|gpg|init|alias|advice|color|safe|i18n|index|feature|pack"
    r"|apply|blame|branch|checkout|clean|column|diff|fetch|filter|format|grep|log|merge|protocol"
    r"|pull|push|rebase|rerere|stash|status|submodule|extensions|lfs|trailer)\..*"
    r"|core\.(?!askpass|sshcommand|gitproxy|fsmonitor).*|http\.(version|sslcainfo|sslverify)"
    r"|remote\.(pushdefault|.*\.(url|pushurl|fetch|tagopt|prune|promisor|partialclonefilter))"
    r"|url\..*\.insteadof"
)
_LOGIN_IN_URL = re.compile(r"(?i)\b(https?://)[^/\s]*@")
_REMOTE_URL = re.compile(r"remote\..*\.(url|pushurl)")
_DRIVER = re.compile(r"(filter)\.(.+)\.(?:clean|smudge|process)|(merge)\.(.+)\.driver")
# These read nothing that the agent could turn into a program.
_INERT = re.compile(r"git[- ]lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?|true|")
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")


@dataclass(frozen=True, slots=True)
class Settings:
    """The git configuration of one of the owner's repositories."""

    repository: Repository
    entries: tuple[tuple[str, str, str, str], ...]  # scope, origin, key and value

    @classmethod
    async def read(cls, git: OwnerGit) -> "Settings":
        fields = await git.fields("config", "--list", "--show-scope", "--show-origin", "-z")
        rows = zip(fields[::3], fields[1::3], split_settings(fields[2::3]), strict=True)
        entries = ((scope, origin, *setting) for scope, origin, setting in rows)
        return cls(git.repository, tuple(entry for entry in entries if entry[0] != "command"))

    def get(self, key: str) -> str:
        return next((value for *_, name, value in reversed(self.entries) if name == key), "")

    @property
    def signs(self) -> bool:
        return self.get("commit.gpgsign").lower() in ("true", "yes", "on", "1")

    @property
    def encrypts(self) -> bool:
        return any(key.startswith("filter.git-crypt") for _, _, key, _ in self.entries)

    @property
    def hooks_folder(self) -> Path:
        named = os.path.expanduser(self.get("core.hookspath"))  # noqa: PTH111
        return self.repository.root / named if named else self.repository.common_dir / "hooks"

    @property
    def commit_hooks(self) -> list[str]:
        hooks = (self.hooks_folder / name for name in _COMMIT_HOOKS)
        found = [hook.name for hook in hooks if os.access(hook, os.X_OK)]
        if self.hooks_folder.name == "_":  # husky has one for every event, which runs the real one
            return [name for name in found if (self.hooks_folder.parent / name).exists()]
        return found

    @property
    def drivers(self) -> dict[str, list[str]]:
        """The commands of filters and merge drivers that could run the project's code.

        Each is named as in `.gitattributes`, such as `filter=tidy`.
        """
        found: dict[str, list[str]] = {}
        for key, command in {key: value for _, _, key, value in self.entries}.items():
            match = _DRIVER.fullmatch(key)
            if match and not _INERT.fullmatch(command) and not _NOT_FOR_A_COPY.fullmatch(key):
                found.setdefault("=".join(filter(None, match.groups())), []).append(command)
        return found

    @property
    def included_by_branch(self) -> list[str]:
        return [value for key, value in self._for_copy() if _BY_BRANCH.fullmatch(key)]

    def for_copy(
        self, present: Sequence[Setting] | None = None, *, contained: bool
    ) -> list[Setting]:
        """`present` is what a copy in use has. It keeps its own remotes and upstreams."""
        owners = without_logins(self._for_copy()) if contained else list(self._for_copy())
        if present is None:
            return owners
        fixed = [setting for setting in owners if not _THE_TASKS_OWN.fullmatch(setting[0])]
        return fixed + [setting for setting in present if _THE_TASKS_OWN.fullmatch(setting[0])]

    def _for_copy(self) -> Iterator[Setting]:
        yield from (("user.name", BRIDGE_NAME), ("user.email", BRIDGE_EMAIL))  # unless set below
        for scope, origin, key, value in self.entries:
            if _BY_BRANCH.fullmatch(key):  # in its place, so that it still has the last word
                beside = Path(origin.removeprefix("file:")).parent
                yield key, value if value.startswith("~") else str(beside / value)
                continue
            if _REMOTE_URL.fullmatch(key) and value and not re.match(r"[^/]*:|[/~]", value):
                path = self.repository.root / value
                value = str(path.resolve()) if path.exists() else value
            local = scope in ("local", "worktree") and not _NOT_FOR_A_COPY.fullmatch(key)
            if local or _BY_PLACE.fullmatch(key):
                yield key, value
        yield "push.default", "current"  # the task's branch has no upstream


def without_login(text: str) -> str:
    """With no name or password in its addresses."""
    return _LOGIN_IN_URL.sub(r"\1", text)


def without_logins(settings: Iterable[Setting]) -> list[Setting]:
    return [
        (without_login(key), without_login(value))
        for key, value in settings
        if _BY_BRANCH.fullmatch(key)
        or (_WITHOUT_LOGINS.fullmatch(key) and not _NOT_FOR_A_COPY.fullmatch(key))
    ]


def split_settings(fields: Iterable[str]) -> list[Setting]:
    """From `git config --list -z`."""
    parts = (field.partition("\n") for field in fields)
    return [(key, value if has_value else "true") for key, has_value, value in parts]


def config_file(settings: Iterable[Setting]) -> bytes:
    lines = []
    for key, value in settings:
        group, _, name = key.rpartition(".")
        section, dot, subsection = group.partition(".")
        header = f"{section} {_quoted(subsection)}" if dot else section
        lines.append(f"[{header}]\n\t{name} = {_quoted(value)}\n")
    return os.fsencode("".join(lines))


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'
