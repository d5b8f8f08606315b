"""The two places where the bridge runs git: the owner's repository, and a task's copy."""

import asyncio
import os
import re
import shlex
import shutil
import signal
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, Self

from imbridge.common.own_programs import own_path, remembered_program
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Launcher, Program
from imbridge.runner.process import start_process
from imbridge.runner.repository import Repository
from imbridge.runner.variables import passed_on

_PATIENCE_SECONDS = 600
_MOST_OUTPUT = 32 * 10**6
_QUOTED_CHARACTERS = 1500
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
_NO_SIDE_EFFECTS = (
    *("-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "index.sparse=false"),
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false"),
    *("-c", "diff.ignoreSubmodules=dirty", "--no-replace-objects"),
)
_INTO_FILE = 'exec "$@" > "$0"'


class TooMuchOutput(Problem):
    """Git printed more than the caller's limit."""

    def __init__(self, limit: int) -> None:
        super().__init__(phrase("The changes are larger than {limit} MB.", limit=limit // 10**6))


@dataclass(frozen=True, slots=True)
class GitResult:
    """The exit status and output of a git command."""

    status: int
    output: bytes
    errors: str

    @property
    def complaint(self) -> str:
        said = self.errors.strip() or self.output.decode(errors="replace").strip()
        return said[-_QUOTED_CHARACTERS:] or f"exit {self.status}"


@dataclass(frozen=True, kw_only=True)
class Git(ABC):
    """Runs git commands in one repository."""

    env: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, str] = field(default_factory=dict)

    @abstractmethod
    async def _execute(self, arguments: tuple[str, ...], stdin: bytes) -> GitResult: ...

    def with_env(self, **variables: str) -> Self:
        return replace(self, env={**self.env, **variables})

    def with_config(self, settings: Mapping[str, str]) -> Self:
        return replace(self, config={**self.config, **settings})

    @property
    def _variables(self) -> dict[str, str]:
        """Unlike `-c`, these take any name of a filter."""
        variables = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(self.config))}
        for number, (key, value) in enumerate(self.config.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | dict(self.env)

    async def attempt(self, *arguments: str, stdin: bytes = b"") -> GitResult:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await self._execute(arguments, stdin)
        except TimeoutError:
            raise Problem(
                phrase(
                    "`git {command}` did not finish within {seconds} seconds.",
                    command=arguments[0],
                    seconds=_PATIENCE_SECONDS,
                )
            ) from None

    async def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        outcome = await self.attempt(*arguments, stdin=stdin)
        if outcome.status:
            raise Problem(failure(arguments[0], outcome))
        return outcome.output

    async def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(await self.run(*arguments, stdin=stdin)).strip()

    async def fields(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(await self.run(*arguments, stdin=stdin)).split("\0")[:-1]

    async def find(self, *arguments: str) -> str | None:
        """The answer of a command that fails when it has none."""
        outcome = await self.attempt(*arguments)
        return None if outcome.status else os.fsdecode(outcome.output).strip()

    async def has(self, commit: str) -> bool:
        return not (await self.attempt("cat-file", "-e", commit)).status

    async def existing(self, names: Iterable[str]) -> set[str]:
        """Those that name an object, such as a commit or `COMMIT:PATH`."""
        if not (asked := [name for name in names if "\n" not in name]):
            return set()
        answers = await self.run("cat-file", "--batch-check=.", stdin=terminated(asked, "\n"))
        found = zip(asked, answers.split(b"\n"), strict=False)
        return {name for name, answer in found if answer == b"."}


@dataclass(frozen=True)
class OwnerGit(Git):
    """Runs with the owner's rights, so it is never pointed at anything that an agent can write."""

    repository: Repository
    source: BinaryIO | None = None  # a file in place of `stdin`

    async def _execute(self, arguments: tuple[str, ...], stdin: bytes) -> GitResult:
        root, pipe = self.repository.root, asyncio.subprocess.PIPE
        if not (git := remembered_program("git")):
            raise Problem(phrase("`{program}` is not installed, or not on PATH.", program="git"))
        try:
            starting = asyncio.create_subprocess_exec(
                *(git, f"--git-dir={self.repository.git_dir}", f"--work-tree={root}"),
                *(*_NO_SIDE_EFFECTS, *_NO_HOOKS, "--no-optional-locks", *arguments),
                env={**passed_on(os.environ, ()), "PATH": own_path(), **self._variables},
                cwd=root,
                stdin=self.source or pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
            process = await start_process(starting)
        except OSError as error:
            raise Problem(
                phrase("`{program}` could not start: {error}", program="git", error=error)
            ) from error
        try:
            output, errors = await process.communicate(None if self.source else stdin)
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)  # on which git removes its lock files
            await process.communicate()
            raise
        return GitResult(await process.wait(), output, errors.decode(errors="replace"))


@dataclass(frozen=True)
class CopyGit(Git):
    """Git in a copy may run the agent's code, so it gets no more rights than the agent has."""

    launcher: Launcher
    root: Path
    hooks: bool = False
    path: str | None = None  # in place of PATH, unless hooks run, which need the project's tools
    output: Path | None = None  # a file that takes the output, which then never passes the bridge
    limit: int = _MOST_OUTPUT
    others: Sequence[Path] = ()  # repositories in which the command is repeated

    def check(self) -> None:
        for root in (self.root, *self.others):
            git_dir, found = root / ".git", Repository.at(root)
            if not found or {found.git_dir, found.common_dir} != {git_dir}:
                raise Problem(phrase("`{path}` was removed or replaced.", path=git_dir))

    def has_file(self, name: str) -> bool:
        return os.path.lexists(self.root / ".git" / name)

    def scratch(self, name: str) -> Path:
        return self.root / ".git" / f"imbridge-{name}"

    async def save(self, name: str, *arguments: str, stdin: bytes = b"") -> Path:
        """Put output of any size into a scratch file."""
        await replace(self, output=self.scratch(name)).run(*arguments, stdin=stdin)
        return self.scratch(name)

    def _command(self, arguments: tuple[str, ...]) -> tuple[str, ...]:
        hooks = () if self.hooks else _NO_HOOKS
        options = ("--git-dir=.git", "--work-tree=.", *_NO_SIDE_EFFECTS, *hooks, *arguments)
        if self.others:  # in one sandbox, and each output ends with an empty field
            roots = shlex.join(map(str, (self.root, *self.others)))
            script = f'for d in {roots}; do git -C "$d" "$@" || exit; printf "\\0"; done'
            return ("/bin/sh", "-c", script, "sh", *options)
        git = shutil.which("git", path=self.path) if self.hooks else None  # hooks get all of PATH
        argv = (git or "git", "-C", str(self.root), *options)
        return ("/bin/sh", "-c", _INTO_FILE, str(self.output), *argv) if self.output else argv

    async def _execute(self, arguments: tuple[str, ...], stdin: bytes) -> GitResult:
        self.check()
        env = self._variables | ({"PATH": self.path} if self.path and not self.hooks else {})
        process = await self.launcher.spawn(Program(self._command(arguments), env))
        try:
            process.stdin.write(stdin)
            process.stdin.close()
            output = bytearray()
            while chunk := await process.stdout.read(2**20):
                output += chunk
                if len(output) > self.limit:
                    raise TooMuchOutput(self.limit)
            return GitResult(await process.wait(), bytes(output), process.stderr_tail)
        finally:
            await process.stop()


def commit_id(answer: str | None) -> str:
    """What git says in a copy is the agent's word, and goes on to git outside the sandbox."""
    if not answer or not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", answer):
        raise Problem(phrase("The copy's history no longer connects to the project's."))
    return answer


def failure(command: str, outcome: GitResult) -> Phrase:
    return phrase("`git {command}` failed: {detail}", command=command, detail=outcome.complaint)


def terminated(items: Iterable[str], end: str = "\0") -> bytes:
    return os.fsencode("".join(item + end for item in items))


def shown(paths: Iterable[str]) -> tuple[str, ...]:
    """File names as text that can be sent, although a name need not be valid UTF-8."""
    return tuple(sorted({os.fsencode(path).decode(errors="replace") for path in paths}))


def listed(paths: Iterable[str], most: int = 10) -> str:
    names = shown(paths)
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")
