"""The two places where the bridge runs git: the owner's repository, and a task's copy."""

import asyncio
import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Launcher, Program
from imbridge.runner.environment import passed_on
from imbridge.runner.repository import Repository

_PATIENCE_SECONDS = 600
_MOST_OUTPUT_MB = 512
_QUOTED_CHARACTERS = 1500
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
_NO_SIDE_EFFECTS = (
    *("-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "index.sparse=false"),
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false"),
    "--no-replace-objects",
)


@dataclass(frozen=True, slots=True)
class Outcome:
    status: int
    output: bytes
    errors: str

    @property
    def complaint(self) -> str:
        said = self.errors.strip() or self.output.decode(errors="replace").strip()
        return said[-_QUOTED_CHARACTERS:]


@dataclass(frozen=True, kw_only=True)
class Git(ABC):
    env: Mapping[str, str] = field(default_factory=dict)

    @abstractmethod
    async def _execute(self, arguments: tuple[str, ...], stdin: bytes) -> Outcome: ...

    def with_env(self, **variables: str) -> Self:
        return replace(self, env={**self.env, **variables})

    async def attempt(self, *arguments: str, stdin: bytes = b"") -> Outcome:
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

    async def fields(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(await self.run(*arguments)).split("\0")[:-1]

    async def find(self, *arguments: str) -> str | None:
        """The answer of a command that fails when it has none."""
        outcome = await self.attempt(*arguments)
        return None if outcome.status else os.fsdecode(outcome.output).strip()

    async def has(self, commit: str) -> bool:
        return not (await self.attempt("cat-file", "-e", commit)).status


@dataclass(frozen=True)
class OwnerGit(Git):
    """Runs with the owner's rights, so it is never pointed at anything that an agent can write."""

    repository: Repository

    async def _execute(self, arguments: tuple[str, ...], stdin: bytes) -> Outcome:
        root, pipe = self.repository.root, asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *("git", f"--git-dir={self.repository.git_dir}", f"--work-tree={root}"),
                *(*_NO_SIDE_EFFECTS, *_NO_HOOKS, "--no-optional-locks", *arguments),
                env={**passed_on(os.environ, ()), **self.env},
                cwd=root,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except OSError as error:
            raise Problem(
                phrase("`{program}` could not start: {error}", program="git", error=error)
            ) from error
        try:
            output, errors = await process.communicate(stdin)
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)  # on which git removes its lock files
            await process.communicate()
            raise
        return Outcome(await process.wait(), output, errors.decode(errors="replace"))


@dataclass(frozen=True)
class CopyGit(Git):
    """Git in a copy may run the agent's code, so it gets no more rights than the agent has."""

    launcher: Launcher
    root: Path

    async def _execute(self, arguments: tuple[str, ...], stdin: bytes) -> Outcome:
        git_dir = self.root / ".git"
        found = Repository.at(self.root)
        if not found or {found.git_dir, found.common_dir} != {git_dir}:
            raise Problem(phrase("`{path}` was removed or replaced.", path=git_dir))
        hooks = () if self.launcher.sandboxed else _NO_HOOKS
        where = ("-C", str(self.root), "--git-dir=.git", "--work-tree=.")
        argv = ("git", *where, *_NO_SIDE_EFFECTS, *hooks, *arguments)
        process = await self.launcher.spawn(Program(argv, self.env))
        try:
            process.stdin.write(stdin)
            process.stdin.close()
            output = bytearray()
            while chunk := await process.stdout.read(2**20):
                output += chunk
                if len(output) > _MOST_OUTPUT_MB * 2**20:
                    raise Problem(
                        phrase("The changes are larger than {limit} MB.", limit=_MOST_OUTPUT_MB)
                    )
            return Outcome(await process.wait(), bytes(output), process.stderr_tail)
        finally:
            await process.stop()


def failure(command: str, outcome: Outcome) -> Phrase:
    return phrase("`git {command}` failed: {detail}", command=command, detail=outcome.complaint)


def terminated(items: Iterable[str], end: str = "\0") -> bytes:
    return os.fsencode("".join(item + end for item in items))


def shown(paths: Iterable[str]) -> tuple[str, ...]:
    """File names as text that can be sent, although a name need not be valid UTF-8."""
    return tuple(sorted({os.fsencode(path).decode(errors="replace") for path in paths}))


def listed(paths: Iterable[str], most: int = 10) -> str:
    names = shown(paths)
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")
