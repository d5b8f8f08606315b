"""All that a bridge and a runner can ask of each other, and nothing else."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal, Protocol

from imbridge.config.model import Level
from imbridge.fleet.link.codec import Codec, Method
from imbridge.fleet.link.failures import Failure
from imbridge.ports.agent import Event, Host, Prompt, Traits
from imbridge.ports.calls import ToolCall
from imbridge.ports.chat import File
from imbridge.ports.forge import Forge
from imbridge.ports.phrase import Phrase
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.ports.risk import Assessment
from imbridge.ports.runner import Skill, TurnHost, Workplace
from imbridge.ports.screen import ScreenStep
from imbridge.ports.work import Checked, Delivery, Labels, LeftRunning

_REVISION = 1  # raise it when the meaning changes and the annotations do not


@dataclass(frozen=True, slots=True)
class OfferedRule:
    """A rule of the runner's own. None of those can allow anything."""

    action: Literal["ask", "deny"]
    command: tuple[str, ...]
    path: str | None
    tool: str | None
    host: str | None
    approvers: tuple[str, ...]
    approvals: int
    exclude_requester: bool


@dataclass(frozen=True, slots=True)
class OfferedForge:
    """A project's forge, without its token."""

    kind: str
    api_url: str
    draft: bool
    fix_tries: int
    poll_seconds: float


@dataclass(frozen=True, slots=True)
class OfferedProject:
    """What the bridge has to know of one of the runner's projects."""

    name: str
    folder: str
    level: Level
    rules: tuple[OfferedRule, ...]
    agents: tuple[tuple[str, Traits], ...]
    check: str
    base: str
    forge: OfferedForge | None
    remotes: tuple[tuple[str, str], ...]  # names and addresses, without logins
    home: str  # what `~` means in a rule


@dataclass(frozen=True, slots=True)
class Offer:
    """What a runner takes on."""

    slots: int
    projects: tuple[OfferedProject, ...]


@dataclass(frozen=True, slots=True)
class SpareTask:
    """An id under which an agent has been started ahead of need."""

    task: str
    project: str
    agent: str


@dataclass(frozen=True, slots=True)
class Opened:
    """The properties of a task's runtime."""

    folder: str
    isolated: bool
    no_sandbox: Phrase | None


@dataclass(frozen=True, slots=True)
class Happened:
    """An agent's event. A failed call comes with what the sandbox had to do with it."""

    event: Event
    explanation: Phrase | None = None


class BridgeService(Protocol):
    """What the bridge exports to a runner, for a whole session."""

    async def offer(self, offer: Offer) -> None:
        """At the start, and after each reload. The runner gets no turn before it."""

    def report(self, spares: tuple[SpareTask, ...], with_agent: tuple[str, ...]) -> None: ...

    def ended(self, task: str, left: tuple[LeftRunning, ...], why: Phrase) -> None: ...

    async def drain(self) -> None:
        """Start no more turns there. Returns once none is running."""


class RunnerService(Protocol):
    """What a runner exports, for a whole session."""

    def use(
        self, target: str, task: str, project: str, folder: str
    ) -> AsyncGenerator[Opened, None]:
        """Yields once. Until it is closed, the task's service is exported as `target`."""

    async def release(self, task: str) -> None: ...

    async def tidy(self, task: str, project: str, folder: str, forget: bool) -> bool: ...

    async def left_running(self, task: str | None) -> Sequence[tuple[str, LeftRunning]]: ...

    async def end_left_running(self, task: str) -> Sequence[LeftRunning]: ...

    async def skills(self, project: str, agent: str) -> Sequence[Skill]: ...


class TaskService(Protocol):
    """The members of `Workplace` and `Session` that cannot cross as they are.

    The bridge exports the turn's `TurnHost` under the same name.
    """

    def allow_project_code(self, allowed: bool) -> None: ...

    def host_turn(self, base: str) -> AsyncGenerator[Phrase | None, None]:
        """Yields once, what the copy was made from. The turn lasts until it is closed."""

    async def session(
        self, agent: str, model: str | None, resume: str | None, effort: str | None
    ) -> str:
        """Returns the agent's version."""

    def turn(self, agent: str, prompt: Prompt) -> AsyncGenerator[Happened, None]: ...

    async def steer(self, agent: str, prompt: Prompt) -> bool: ...

    async def interrupt(self, agent: str) -> None: ...

    async def assess(self, call: ToolCall) -> Assessment: ...

    async def read_file(self, path: str, limit: int) -> File: ...

    async def check(self, seconds: float) -> Checked: ...

    async def deliver(self, summary: str, hosted: bool, labels: Labels) -> Delivery | None: ...

    async def remote_url(self, remote: str) -> str | None: ...

    async def prepare_push(self, to: Destination, whole: bool) -> Outgoing: ...

    async def push(self, commit: str) -> None:
        """The push that was prepared last, if it is of that commit."""

    async def use_real_screen(self, step: ScreenStep, picture_id: str) -> File | None: ...


def forge_target(project: str, repository: str) -> str:
    """The name under which a runner exports the client for one of a project's repositories."""
    return f"forge {repository} {project}"


def _methods(protocol: type) -> tuple[Method, ...]:
    return tuple(each for name, each in vars(protocol).items() if not name.startswith("_"))


BRIDGE_METHODS = _methods(BridgeService)
RUNNER_METHODS = _methods(RunnerService)
TASK_METHODS = _methods(TaskService)
FORGE_METHODS = tuple(method for method in _methods(Forge) if method is not Forge.close)
HOST_METHODS: tuple[Method, ...] = (
    *_methods(Host),
    *(TurnHost.act, TurnHost.admit_host, TurnHost.permit, TurnHost.still_allows),
    *(TurnHost.tell, TurnHost.remark),
)
WORKPLACE_METHODS: tuple[Method, ...] = (
    *(Workplace.login_answered, Workplace.end_sessions, Workplace.skill),
    *(Workplace.keep_attachment, Workplace.file_size),
    *(Workplace.working_tree, Workplace.diff, Workplace.sync, Workplace.undo),
    *(Workplace.display_picture, Workplace.preview_real_screen),
)

CODEC = Codec(
    (
        *(*BRIDGE_METHODS, *RUNNER_METHODS, *TASK_METHODS),
        *(*FORGE_METHODS, *HOST_METHODS, *WORKPLACE_METHODS),
    ),
    Failure,
)
PROTOCOL = f"{_REVISION}.{CODEC.digest()}"
VERSION = version("imbridge")
