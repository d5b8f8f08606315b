"""Every key of `config.toml`, with its default."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr

from imbridge.common.branch_names import DEFAULT_TEMPLATE
from imbridge.config.console import ConsoleSettings
from imbridge.config.fleet import FleetSettings
from imbridge.config.voice import VoiceSettings
from imbridge.plugins.manifests import terminal_chats
from imbridge.plugins.provided import Tool
from imbridge.ports.settings import AgentSettings, ChatSettings, Choice, Id, Many, Section, Words

Level = Literal["read-only", "standard", "trusted", "contained"]  # lowest first

NO_FOLDER = Path(os.devnull)
"""The `path` of a project that only runners have."""


class Rule(Section):
    """`[[projects.NAME.rules]]`. It matches a call when all of the keys it has do."""

    action: Choice[Literal["allow", "ask", "deny"]] = "ask"
    command: Words = ()  # a prefix
    path: str | None = None  # a glob
    tool: str | None = None  # a glob
    host: str | None = None  # a glob
    approvers: Many[Id] = ()  # "CHAT:ID" once loaded
    approvals: PositiveInt = 1
    exclude_requester: bool = False


class ForgeSettings(Section):
    """`[projects.NAME.forge]`. Once loaded, it has a `kind`, and `api_url` is the site's root."""

    token: SecretStr = Field(description="An access token that may open pull requests")
    kind: Choice[str] | None = None
    api_url: str = ""
    draft: bool = False
    fix_tries: NonNegativeInt = 0  # at failed checks, for each pull request, without being asked
    poll_seconds: PositiveFloat = 30


class Project(Section):
    """`[projects.NAME]`. Once loaded, paths are absolute, and rooms and users are "CHAT:ID"."""

    path: Path
    agent: Choice[str] = "claude"
    agents: Many[Choice[str]] = ()  # others that `agent NAME` and subtasks may choose
    level: Choice[Level] = "standard"
    workspace: Choice[Literal["worktree", "in-place"]] | None = None  # None: by what `path` is
    setup: str = ""  # a line for bash that prepares each new copy
    check: str = ""  # a line for bash that runs the project's tests
    check_retries: NonNegativeInt = 2  # how often in one turn a failed check goes back to the agent
    base: str = ""  # what a task starts from; none: the owner's folder as it stands
    branch: str = DEFAULT_TEMPLATE  # names each task's branch
    skills: bool = False  # the owner's and the repository's committed skills, commands, subagents
    screen: Choice[Literal["off", "private"]] = "off"  # a display inside the sandbox
    real_screen: bool = False  # the owner's own, behind a card each time
    approvals_on_another_device: bool = False  # the owner's word, without which it takes no input
    runners: Many[Choice[str]] = ()  # names or labels; none: this machine
    rooms: Many[Id] = ()  # none: every room
    users: Many[Id] | None = None  # None: every sender
    rules: Many[Rule] = ()
    forge: ForgeSettings | None = None
    sandbox: Choice[Literal["auto", "required", "off"]] = "auto"
    sandbox_command: Words = ()  # stands in for bubblewrap
    sandbox_read: Many[Path] = ()
    sandbox_write: Many[Path] = ()
    pass_env: Many[str] = ()
    allow_hosts: Many[str] | None = None  # see `listed_hosts`
    daily_cost_usd: PositiveFloat | None = None
    daily_tokens: PositiveInt | None = None

    @property
    def folder(self) -> str:
        """That of a new task. Empty if it goes to a runner."""
        return "" if self.runners else str(self.path)

    @property
    def listed_hosts(self) -> tuple[str, ...] | None:
        """None if the network is open."""
        return self.allow_hosts or () if self.level == "contained" else self.allow_hosts


class RemoteAgent(AgentSettings):
    """An agent that only runners have, each in its own file."""


class ApprovalSettings(Section):
    """The keys of `[approvals]`."""

    timeout_seconds: PositiveFloat = 900
    grant_seconds: PositiveFloat = 3600


class Limits(Section):
    """The keys of `[limits]`."""

    parallel_tasks: PositiveInt = 4
    requests_per_minute: PositiveInt = 30  # for each sender
    queued_requests: PositiveInt = 2000
    daily_cost_usd: PositiveFloat | None = None  # for each person
    daily_tokens: PositiveInt | None = None  # for each person
    turn_seconds: PositiveFloat = 3600
    check_seconds: PositiveFloat = 900
    handshake_seconds: PositiveFloat = 60
    first_progress_seconds: PositiveFloat = 180
    silence_seconds: PositiveFloat = 600
    interrupt_seconds: PositiveFloat = 10
    idle_seconds: PositiveFloat = 600  # how long an agent's process outlives its turn
    spare_agents: NonNegativeInt = 1  # started ahead of need, for each project
    spare_idle_seconds: PositiveFloat = 14400  # with no work for this long, they are ended
    message_age_seconds: PositiveFloat = 900  # older mentions are answered as too old
    attachment_megabytes: PositiveFloat = 20
    # For all the commands of one task, at level `contained`.
    task_memory_megabytes: PositiveInt | None = None  # None: half of the machine's
    task_processes: PositiveInt = 4096
    task_disk_megabytes: PositiveInt = 20480
    subtask_depth: NonNegativeInt = 2
    keep_days: PositiveFloat = Field(default=30, ge=1)
    waiting_turns: PositiveInt = 48  # for a card, say; each keeps its agent in memory
    waiting_turns_per_person: PositiveInt = 10


@dataclass(frozen=True, slots=True)
class Config:
    """A configuration that has been checked as a whole."""

    chats: dict[str, ChatSettings]  # each of its adapter's own settings class
    projects: dict[str, Project]
    agents: dict[str, AgentSettings]  # likewise; has every agent that a project names, and "shell"
    approvals: ApprovalSettings = field(default_factory=ApprovalSettings)
    limits: Limits = field(default_factory=Limits)
    secrets: tuple[str, ...] = field(default=(), repr=False)  # values to mask, agents' keys too
    # The credentials of chats, forges and programs, which are never in an agent's environment.
    chat_secrets: tuple[str, ...] = field(default=(), repr=False)
    secret_files: tuple[Path, ...] = ()  # where secrets were read from, and so the bridge's own
    console: ConsoleSettings | None = None
    tools: Mapping[str, Tool] = field(default_factory=dict)  # a host program's, for the agents
    voice: VoiceSettings | None = None
    fleet: FleetSettings | None = None

    @property
    def local_projects(self) -> dict[str, Project]:
        """Those that have a folder on this machine."""
        return {name: each for name, each in self.projects.items() if each.path != NO_FOLDER}

    @property
    def uses_terminal(self) -> bool:
        """Whether one of the chats is the terminal that the bridge runs in."""
        return not self.chats.keys().isdisjoint(terminal_chats())
