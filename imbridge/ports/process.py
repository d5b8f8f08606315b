"""How an agent adapter starts programs. The runner decides what they can see."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

LINE_LIMIT = 32 * 2**20
"""The longest line, in bytes, that `Process.stdout` will buffer."""


@dataclass(frozen=True, slots=True)
class Program:
    """A command and what it needs beyond the workspace and the task's own folders."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)  # on top of `Launcher.environment`
    inherit: tuple[str, ...] = ()  # the owner's variables to pass on, as globs: "ANTHROPIC_*"
    readable: tuple[Path, ...] = ()  # shown although hidden by default: the agent's own login
    writable: tuple[Path, ...] = ()  # transcripts and caches; missing ones are left out
    read_only: tuple[Path, ...] = ()  # exceptions inside writable folders
    model_urls: tuple[str, ...] = ()  # reachable even under `allow_hosts`, loopback included


@dataclass(frozen=True, slots=True)
class Command:
    """Ready to execute. SIGTERM to it, or the bridge's death, ends all that it started."""

    argv: tuple[str, ...]
    env: Mapping[str, str]  # the whole environment
    cwd: Path


class Process(Protocol):
    """A running program, with its streams."""

    @property
    def stdin(self) -> asyncio.StreamWriter: ...

    @property
    def stdout(self) -> asyncio.StreamReader: ...

    @property
    def stderr_tail(self) -> str:
        """The last few kilobytes of standard error; complete once `wait` has returned."""

    async def wait(self) -> int: ...

    async def stop(self) -> None:
        """End the process and all its descendants. Repeating this is harmless."""


class Launcher(Protocol):
    """Both ways to start a program raise `Problem` if it is not installed."""

    @property
    def sandboxed(self) -> bool: ...

    def environment(self, inherit: tuple[str, ...] = ()) -> Mapping[str, str]:
        """The allowlisted variables, those inherited and `[agents.*].env`. No chat token."""

    async def spawn(self, program: Program) -> Process:
        """Start it in the workspace, on pipes."""

    async def wrap(self, program: Program, *, terminal: bool = False) -> Command:
        """For an adapter that must start the process itself, such as on a terminal."""
